// A Lambda runtime for Node handlers, which needs nothing but Node.
// `node -e` makes top-level names global, so all of it is in one block.
{
  const { existsSync } = require("node:fs");
  const { Agent, request } = require("node:http");
  const paths = require("node:path");
  const { pathToFileURL } = require("node:url");

  const variables = process.env;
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
    const isError = error instanceof Error;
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
      const file = [".js", ".mjs", ".cjs"].map((ending) => stem + ending).find(existsSync);
      loaded = await import(pathToFileURL(file ?? require.resolve(stem)));
    } catch (error) {
      const isMissing = String(error?.code).endsWith("MODULE_NOT_FOUND");
      const isSyntax = error instanceof SyntaxError;
      return die(error, isMissing ? "Runtime.ImportModuleError" : isSyntax ? "Runtime.UserCodeSyntaxError" : undefined);
    }
    // What CommonJS exports is the default.
    const found = [loaded, loaded.default].map((root) => keys.reduce((part, key) => part?.[key], root));
    const missing = `${variables._HANDLER} is undefined, not exported or not a function`;
    return found.find((handler) => typeof handler === "function") ?? die(missing, "Runtime.HandlerNotFound");
  };

  // Settles as the invocation does: by its promise, by its callback, or when nothing is left to wait for.
  const invoke = (handler, { headers, body }) =>
    new Promise((resolve, reject) => {
      let whenEmpty = () => resolve(null);
      const onEmpty = () => whenEmpty();
      const settle = (how) => (value) => {
        process.off("beforeExit", onEmpty);
        how(value);
      };
      const [succeed, failWith] = [settle(resolve), settle(reject)];
      const done = (error, result) => (error == null ? succeed(result) : failWith(error));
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
        fail: (error) => failWith(error ?? "handled"),
      };
      let hasCalledBack = false;
      const callback = (error, result) => {
        if (hasCalledBack) return;
        hasCalledBack = true;
        if (error == null && context.callbackWaitsForEmptyEventLoop) whenEmpty = () => resolve(result);
        else done(error, result);
      };
      process.once("beforeExit", onEmpty);
      try {
        const result = handler(JSON.parse(body), context, callback);
        if (typeof result?.then === "function") result.then(succeed, failWith);
      } catch (error) {
        failWith(error);
      }
    });

  const main = async () => {
    process.on("uncaughtException", (error) => die(error));
    process.on("unhandledRejection", (error) => die(error, "Runtime.UnhandledPromiseRejection"));
    const handler = await load();
    for (;;) {
      const invocation = await call("GET", "invocation/next");
      current = `invocation/${invocation.headers["lambda-runtime-aws-request-id"]}`;
      await invoke(handler, invocation)
        .then((result) => JSON.stringify(result ?? null))
        .then((response) => call("POST", `${current}/response`, response), fail);
    }
  };
  main();
}
