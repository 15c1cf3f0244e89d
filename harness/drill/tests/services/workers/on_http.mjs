// The same worker on node:http. Node's own `fetch` wakes twice a second while a request is open, and this one has no timer.
import { request } from "node:http";
import { arrayBuffer, json } from "node:stream/consumers";

globalThis.fetch = (url, { body, ...options }) =>
  new Promise((resolve, reject) => {
    const done = (it) => resolve({ ok: it.statusCode < 300, json: () => json(it), arrayBuffer: () => arrayBuffer(it) });
    request(url, options, done).on("error", reject).end(body);
  });

await import("./worker.mjs");
