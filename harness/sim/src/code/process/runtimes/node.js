// A Lambda runtime for Node handlers, which needs nothing but Node.
// `node -e` makes top-level names global, so all of it is in one block.
{
  const { require } = globalThis;
  const { existsSync } = require("node:fs");
  const { builtinModules } = require("node:module");
  const { PassThrough } = require("node:stream");
  const { Agent, request } = require("node:http");
  const paths = require("node:path");
  const { pathToFileURL } = require("node:url");

  // `node -e` also makes each built-in module a global, which a handler's file cannot count on.
  const isModule = (name) => !["console", "process", "crypto"].includes(name);
  for (const name of [...builtinModules.filter(isModule), "require", "module", "exports", "__filename", "__dirname"])
    delete globalThis[name];
  if (globalThis.crypto?.createHash) delete globalThis.crypto;
  process.execArgv = [];
  globalThis.dlqDrillAfterInvocation = [];
  for (const probe of process.argv.splice(1)) new Function("require", probe)(require);
  globalThis.awslambda = {
    streamifyResponse: (handler) => async (event, context) => void (await handler(event, new PassThrough().resume(), context)),
    HttpResponseStream: { from: (stream) => stream },
  };

  const variables = process.env;
  variables.AWS_EXECUTION_ENV ??= `AWS_Lambda_nodejs${process.versions.node.split(".")[0]}.x`;
  const api = `http://${variables.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/`;
  // An idle connection does not keep the event loop from emptying.
  const agent = new Agent({ keepAlive: true });
  // Where an error that nothing catches is reported.
  let current = "init";

  const call = (method, path, body) =>
    new Promise((resolve, reject) => {
      const read = (reply) => {
        const chunks = [];
        reply.on("data", (chunk) => chunks.push(chunk));
        reply.on("end", () => resolve({ headers: reply.headers, body: Buffer.concat(chunks).toString() }));
      };
      request(api + path, { method, agent }, read).on("error", reject).end(body);
    });

  const fail = (error, kind) => {
    const isError = [error?.name, error?.message, error?.stack].every((part) => typeof part === "string");
    const errorType = kind ?? (isError ? error.name : typeof error);
    const errorMessage = String(isError ? error.message : error);
    const trace = isError ? String(error.stack).split("\n") : [];
    console.error([...trace.slice(1), `[ERROR] ${errorType}: ${errorMessage}`].join("\n"));
    return call("POST", `${current}/error`, JSON.stringify({ errorType, errorMessage, trace }));
  };
  const die = (error, kind) => fail(error, kind).finally(() => process.exit(1));

  const load = async () => {
    const [name, ...keys] = paths.basename(variables._HANDLER).split(".");
    const stem = paths.resolve(variables.LAMBDA_TASK_ROOT, paths.dirname(variables._HANDLER), name);
    let loaded;
    try {
      const file = require.resolve([".js", ".mjs", ".cjs"].map((ending) => stem + ending).find(existsSync) ?? stem);
      loaded = await import(pathToFileURL(file));
      // What CommonJS exports is the default. A module's own default is no place for a handler.
      if (require.cache[file]) loaded = loaded.default;
    } catch (error) {
      const isMissing = String(error?.code).endsWith("MODULE_NOT_FOUND");
      const isSyntax = error instanceof SyntaxError;
      return die(error, isMissing ? "Runtime.ImportModuleError" : isSyntax ? "Runtime.UserCodeSyntaxError" : undefined);
    }
    const found = keys.reduce((part, key) => part?.[key], loaded);
    const missing = `${variables._HANDLER} is undefined, not exported or not a function`;
    return typeof found === "function" ? found : die(missing, "Runtime.HandlerNotFound");
  };

  const neverSettled = () =>
    Object.assign(new Error("The handler's promise never settled, and nothing was left to wait for."), {
      name: "Runtime.NodeJsExit",
    });

  // Settles as the invocation does: by the first of its promise and its callback, or when nothing is left to wait for.
  const invoke = (handler, { headers, body }) =>
    new Promise((resolve, reject) => {
      let whenEmpty = () => (handler.constructor?.name === "AsyncFunction" ? reject(neverSettled()) : resolve(null));
      const onEmpty = () => whenEmpty();
      const end = (error, result) => {
        process.off("beforeExit", onEmpty);
        error == null ? resolve(result) : reject(error);
      };
      let hasAnswered = false;
      const first = (answer) => (error, result) => {
        if (!hasAnswered) answer(error, result);
        hasAnswered = true;
      };
      const done = first(end);
      const succeed = (result) => done(null, result);
      const failWith = (error) => done(error ?? "handled");
      const context = {
        awsRequestId: headers["lambda-runtime-aws-request-id"],
        invokedFunctionArn: headers["lambda-runtime-invoked-function-arn"],
        functionName: variables.AWS_LAMBDA_FUNCTION_NAME,
        functionVersion: variables.AWS_LAMBDA_FUNCTION_VERSION,
        memoryLimitInMB: variables.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
        logGroupName: variables.AWS_LAMBDA_LOG_GROUP_NAME,
        logStreamName: variables.AWS_LAMBDA_LOG_STREAM_NAME,
        callbackWaitsForEmptyEventLoop: true,
        getRemainingTimeInMillis: () => Number(headers["lambda-runtime-deadline-ms"]) - Date.now(),
        done,
        succeed,
        fail: failWith,
      };
      const callback = first((error, result) => {
        if (error == null && context.callbackWaitsForEmptyEventLoop) whenEmpty = () => resolve(result);
        else end(error, result);
      });
      variables._X_AMZN_TRACE_ID = headers["lambda-runtime-trace-id"];
      process.once("beforeExit", onEmpty);
      try {
        const result = handler(JSON.parse(body), context, callback);
        if (typeof result?.then === "function") result.then(succeed, failWith);
      } catch (error) {
        callback(error);
      }
    });

  const marshal = (result) => {
    try {
      return JSON.stringify(result ?? null);
    } catch {
      throw new Error("Unable to stringify response body");
    }
  };

  const main = async () => {
    process.on("uncaughtException", (error) => die(error));
    process.on("unhandledRejection", (error) => die(error, "Runtime.UnhandledPromiseRejection"));
    const handler = await load();
    for (;;) {
      const invocation = await call("GET", "invocation/next");
      current = `invocation/${invocation.headers["lambda-runtime-aws-request-id"]}`;
      await invoke(handler, invocation)
        .finally(() => Promise.all(globalThis.dlqDrillAfterInvocation.map((step) => step())))
        .then(marshal)
        .then((response) => call("POST", `${current}/response`, response), fail);
    }
  };
  main();
}
