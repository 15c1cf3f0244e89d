// Tells which of a Node handler's guards have run. A guard could hide a failed call: a `try` that awaits and does not
// throw again, `.catch`, `allSettled`, or `fetch`, which takes an error's status for a reply.
const { appendFileSync, readFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const { findSourceMap } = require("node:module");
const { fileURLToPath } = require("node:url");

const FILE = process.env.DLQ_DRILL_PROBE;
const TEXTS_AND_COMMENTS = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`/g;
const session = new Session();
const scripts = new Map();

/** The offset just after the block that opens first from `start`. */
const endOfBlock = (code, start) => {
  const braces = /[{}]/g;
  braces.lastIndex = start;
  for (let depth = 0, brace; (brace = braces.exec(code)); ) if (!(depth += brace[0] === "{" ? 1 : -1)) return braces.lastIndex;
  return code.length;
};

/** The offsets of the guards in `code`, and that code with nothing left of what it does after an error. */
const guardsIn = (code) => {
  const offsets = [];
  let calm = "";
  for (const { 0: word, index } of code.matchAll(/\btry\s*\{|\.catch\(|\ballSettled\(|\bfetch\(|\}\s*catch\b/g)) {
    if (index < calm.length) continue;
    const end = /^try|^\}/.test(word) ? endOfBlock(code, index + 1) : index;
    if (word.startsWith("}")) calm += code.slice(calm.length, index).padEnd(end - calm.length);
    else if (!word.startsWith("try")) offsets.push(index);
    else if (/^\s*catch\b/.test(code.slice(end, end + 80)) && /\bawait\b/.test(code.slice(index, end)))
      if (!/\bthrow\b/.test(code.slice(end, endOfBlock(code, end)))) offsets.push(index);
  }
  return { offsets, calm: calm + code.slice(calm.length) };
};

/** A script's guards, each with its place in the user's own source. */
const read = (file) => {
  const code = readFileSync(file, "utf8").replace(TEXTS_AND_COMMENTS, (it) => it.replace(/[^\n]/g, " "));
  const { offsets, calm } = guardsIn(code);
  const map = findSourceMap(file);
  let [line, start] = [0, 0];
  const guards = offsets.map((offset) => {
    for (let next; (next = code.indexOf("\n", start) + 1) && next <= offset; start = next) line++;
    const { originalSource: source, originalLine } = map?.findEntry(line, offset - start) ?? {};
    const own = source?.startsWith("file:") ? fileURLToPath(source) : source;
    return { offset, place: { file: own ?? file, line: (originalLine ?? line) + 1 } };
  });
  return { calm, guards: guards.filter(({ place }) => !place.file.includes("/node_modules/")) };
};

const tellOf = ({ calm, guards }, functions) => {
  const holds = (offset) => (it) => it.startOffset <= offset && offset < it.endOffset;
  const innermost = (ranges, offset) => ranges.filter(holds(offset)).sort((a, b) => b.startOffset - a.startOffset || a.endOffset - b.endOffset)[0];
  const wholes = functions.map(({ functionName, ranges }) => ({ name: functionName, ranges, ...ranges[0] }));
  // The module itself mentions every function that it declares or exports.
  const inner = wholes.filter((it) => it.name || it.startOffset > 0);
  const reached = new Set(inner.filter((it) => it.count > 0));
  const named = new Map(inner.map((it) => [it.name, []]));
  for (const it of inner) named.get(it.name).push(it);
  const callbacks = inner.filter((it) => !it.name && guards.some(({ offset }) => holds(offset)(it)));
  for (const caller of reached) {
    const names = new Set(calm.slice(caller.startOffset, caller.endOffset).match(/[\w$]+/g));
    for (const name of names) named.get(name)?.forEach((it) => reached.add(it));
    for (const it of callbacks) if (holds(it.startOffset)(caller) && calm[it.startOffset] !== " ") reached.add(it);
  }
  for (const { offset, place } of guards) {
    const whole = innermost(wholes, offset);
    if (!reached.has(whole)) continue;
    const seen = innermost(whole.ranges, offset).count > 0 ? ["guards", "enters"] : ["guards"];
    appendFileSync(FILE, seen.map((saw) => `${JSON.stringify({ [saw]: place })}\n`).join(""));
  }
};

session.connect();
session.post("Profiler.enable");
session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
globalThis.dlqDrillAfterInvocation.push(() =>
  session.post("Profiler.takePreciseCoverage", (_, { result }) => {
    for (const { url, functions } of result) {
      if (!url.startsWith("file:") || url.includes("/node_modules/")) continue;
      if (!scripts.has(url)) scripts.set(url, read(fileURLToPath(url)));
      if (scripts.get(url).guards.length) tellOf(scripts.get(url), functions);
    }
  }),
);
