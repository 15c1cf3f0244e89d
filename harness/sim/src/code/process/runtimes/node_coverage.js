// Tells which of a Node handler's guards it may get to, and which it does.
// A guard is a line that could hide a failed call. Any call can be left unawaited, so that is each call to the network, each
// `try` that awaits and does not throw again, and the use of a function that has either. Functions are found by name.
const { appendFileSync, readFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const { findSourceMap } = require("node:module");
const { basename } = require("node:path");
const { fileURLToPath } = require("node:url");

const FILE = process.env.DLQ_DRILL_PROBE;
const TEXTS_AND_COMMENTS = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`/g;
const CALLS = /\b(?:fetch|axios)\(|\.(?:request|send|post|put|patch|promise)\(/g;
// In a `catch`, this may let an error pass for only some events.
const BY_A_FIELD = /\bif \(!?(\w+)\??\.\w+(?: [!=]==? +)?\)\s*\{?\s*(?=\w)/g;
// A name at the top of a module that may hold functions, and one that an import is given.
const TABLES = /^(?:export )?(?:const|let|var) ([\w$]+) = (?:new Map\(|Object\.freeze\()?[{[]/gm;
const RENAMED = /([\w$]+) as ([\w$]+)/g;
const OF_BUILT_INS = new Set([Array, String, Map, Promise].flatMap((it) => Object.getOwnPropertyNames(it.prototype)));
const session = new Session();
/** By URL. Each has its units, which are its functions and its tables, by where they start. */
const scripts = new Map();

const blank = (text) => text.replace(/[^\n]/g, " ");
const holds = ({ startOffset, endOffset }, offset) => startOffset <= offset && offset < endOffset;
const innermost = (ranges, offset) =>
  ranges.filter((it) => holds(it, offset)).sort((a, b) => b.startOffset - a.startOffset || a.endOffset - b.endOffset)[0];

/** The offset just after the brackets that open first from `start`. */
const endOfBlock = (code, start) => {
  const brackets = /[{}[\]]/g;
  brackets.lastIndex = start;
  for (let depth = 0, it; (it = brackets.exec(code)); ) if (!(depth += "{[".includes(it[0]) ? 1 : -1)) return brackets.lastIndex;
  return code.length;
};

/** The offsets of the direct guards in `code`, and that code with nothing left of what it does after an error. */
const guardsIn = (code) => {
  const tries = [];
  let calm = "";
  for (const { 0: word, index } of code.matchAll(/\btry\s*\{|(?<=\}\s*)catch\b/g)) {
    if (index < calm.length) continue;
    const end = endOfBlock(code, index);
    if (word === "catch") {
      const block = code.slice(index, end);
      const error = /\(\s*(\w+)/.exec(block)?.[1];
      for (const it of block.matchAll(BY_A_FIELD)) if (it[1] !== error) tries.push(index + it.index + it[0].length);
      calm += code.slice(calm.length, index) + blank(block);
    } else if (/^\s*catch\b/.test(code.slice(end, end + 80)) && /\bawait\b/.test(code.slice(index, end)))
      if (!/\bthrow\b/.test(code.slice(end, endOfBlock(code, end)))) tries.push(index);
  }
  calm += code.slice(calm.length);
  return { calm, guards: [...tries, ...[...calm.matchAll(CALLS)].map((it) => it.index)] };
};

const read = (file) => {
  const { calm, guards } = guardsIn(readFileSync(file, "utf8").replace(TEXTS_AND_COMMENTS, blank));
  const [map, starts] = [findSourceMap(file), [...calm.matchAll(/^/gm)].map((it) => it.index)];
  const placeOf = (offset) => {
    let line = 0;
    for (let step = 1 << 24; step; step >>= 1) if (starts[line + step] <= offset) line += step;
    const { originalSource: source = file, originalLine = line } = map?.findEntry(line, offset - starts[line]) ?? {};
    return { file: source.startsWith("file:") ? fileURLToPath(source) : source, line: originalLine + 1 };
  };
  const isOwn = (offset) => !placeOf(offset).file.includes("/node_modules/");
  const script = { file, calm, placeOf, isOwn, guards: guards.filter(isOwn), units: new Map() };
  for (const { 0: all, 1: name, index } of calm.matchAll(TABLES))
    addUnit(script, [name], index, endOfBlock(calm, index + all.length - 1));
  for (const { 1: old, 2: name, index } of calm.matchAll(RENAMED)) addUnit(script, [name], index, index + old.length);
  return script;
};

const addUnit = (script, names, startOffset, endOffset, isFunction = false) => {
  const unit = { script, names, startOffset, endOffset, isFunction, runs: [] };
  if (script.isOwn(startOffset) && !script.units.has(startOffset)) script.units.set(startOffset, unit);
};

const noteFunction = (script, { functionName, ranges }) => {
  const [{ startOffset, endOffset, count }] = ranges;
  if (!functionName && startOffset === 0) return;
  const before = script.calm.slice(Math.max(startOffset - 120, 0), startOffset);
  const given = /([\w$]+)\s*[=:]\s*(?:__name\()?$/.exec(before)?.[1];
  const names = [functionName.split(".").pop(), given].filter(Boolean);
  // What a module exports as a whole usually gets the module's name.
  if (names.includes("exports") || /export default\s*$/.test(before)) names.push(basename(script.file).split(".")[0]);
  addUnit(script, names, startOffset, endOffset, true);
  if (count > 0) script.units.get(startOffset)?.runs.push(ranges);
};

/** Each unit that `unit` may use, with the offset at which it does. */
const usedBy = (unit, named) => {
  const { script, startOffset, endOffset } = unit;
  const words = [...script.calm.slice(startOffset, endOffset).matchAll(/(\.?)([\w$]+)/g)];
  const mentioned = words
    .filter(([, dot, name]) => !(dot && OF_BUILT_INS.has(name)))
    .flatMap(({ 2: name, index }) => (named.get(name) ?? []).map((it) => [it, startOffset + index]));
  const isKept = (it) => holds(unit, it.startOffset) && script.calm[it.startOffset] !== " ";
  const inner = [...script.units.values()].filter(isKept).map((it) => [it]);
  return [...mentioned, ...inner].filter(([it]) => it !== unit);
};

const tellGuards = () => {
  const units = [...scripts.values()].flatMap((it) => [...it.units.values()]);
  const named = new Map(units.flatMap((it) => it.names).map((name) => [name, []]));
  for (const unit of units) for (const name of unit.names) named.get(name).push(unit);
  const uses = new Map(units.filter((it) => it.runs.length).map((it) => [it]));
  for (const unit of uses.keys()) {
    uses.set(unit, usedBy(unit, named));
    for (const [it] of uses.get(unit)) if (!uses.has(it)) uses.set(it);
  }
  const direct = (unit) => unit.script.guards.filter((offset) => holds(unit, offset));
  const risky = new Set([...uses.keys()].filter((it) => direct(it).length));
  for (let count = 0; count < risky.size; ) {
    count = risky.size;
    for (const [unit, used] of uses) if (used.some(([it]) => risky.has(it))) risky.add(unit);
  }
  const lines = new Set();
  for (const unit of [...risky].filter((it) => it.isFunction)) {
    const functions = [...unit.script.units.values()].filter((it) => it.isFunction);
    const indirect = uses.get(unit).filter(([it, offset]) => risky.has(it) && offset !== undefined);
    for (const offset of [...direct(unit), ...indirect.map(([, offset]) => offset)]) {
      const hasRun = innermost(functions, offset).runs.some((ranges) => innermost(ranges, offset).count > 0);
      lines.add(`${JSON.stringify({ [hasRun ? "enters" : "guards"]: unit.script.placeOf(offset) })}\n`);
    }
  }
  appendFileSync(FILE, [...lines].join(""));
};

session.connect();
session.post("Profiler.enable");
session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
globalThis.dlqDrillAfterInvocation.push(() =>
  session.post("Profiler.takePreciseCoverage", (_, { result }) => {
    for (const { url, functions } of result.filter(({ url }) => /^file:(?!.*\/node_modules\/)/.test(url))) {
      if (!scripts.has(url)) scripts.set(url, read(fileURLToPath(url)));
      for (const it of functions) noteFunction(scripts.get(url), it);
    }
    tellGuards();
  }),
);
