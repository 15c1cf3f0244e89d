// `forEach` does not wait for its callbacks, so the handler succeeds before anything is published.
export async function handler(event) {
  event.Records.forEach(async (record) => {
    const reply = await fetch(process.env.BUS_URL, { method: "POST", body: record.body });
    if (!reply.ok) console.error(`the bus said ${reply.status}`);
  });
}
