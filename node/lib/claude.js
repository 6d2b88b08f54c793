// The Claude driver: the addon's sessions and turns as promises, async iterators and abort signals.

const { randomUUID } = require("node:crypto");
const { native, binary } = require("./native.js");

class ClaudeError extends Error {
  name = "ClaudeError";
  constructor(message, code = "failed") {
    super(message);
    this.code = code;
  }
}

function checkedAnswers(answers, questions) {
  const isString = (answer) => typeof answer === "string";
  if (Array.isArray(answers) && answers.length === questions.length && answers.every(isString))
    return answers;
  throw new TypeError(
    `onQuestion must return an array of ${questions.length} string(s), one for each question`,
  );
}

/** The message that Claude gets, or null to allow. */
function refusal(decision) {
  const { allow, message } = typeof decision === "boolean" ? { allow: decision } : (decision ?? {});
  if (typeof allow === "boolean") return allow ? null : (message ?? "The user refused this.");
  throw new TypeError("onPermission must return true, false or {allow, message}");
}

/** The promise's outcome, unless the signal aborts first. */
function unlessAborted(promise, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

const failed = (error) => Promise.reject(new ClaudeError(error.message));

class Claude {
  #session;
  #destroyed;
  #release = () => {};
  /** A controller for each turn that has not ended. */
  #turns = new Set();
  /** What callbacks threw, by the token that stands for it in Rust. */
  #thrown = new Map();

  constructor({ onQuestion, onPermission, signal, ...options } = {}) {
    signal?.throwIfAborted();
    this.#session = native
      .start(
        JSON.stringify({ ...options, binary: options.binary ?? binary }),
        this.#callback("onQuestion", onQuestion, checkedAnswers),
        this.#callback("onPermission", onPermission, refusal),
      )
      .catch(failed);
    // A failure to start belongs to the first call that needs the session.
    this.#session.catch(() => {});
    if (signal) {
      const abort = () => this.#end(signal.reason).catch(() => {});
      signal.addEventListener("abort", abort);
      this.#release = () => signal.removeEventListener("abort", abort);
    }
  }

  #callback(name, callback, convert) {
    if (callback == null) return undefined;
    if (typeof callback !== "function") throw new TypeError(`${name} must be a function`);
    return async (json) => {
      try {
        return JSON.stringify({ Ok: convert(await callback(JSON.parse(json)), JSON.parse(json)) });
      } catch (error) {
        const token = randomUUID();
        this.#thrown.set(token, error);
        return JSON.stringify({ Err: token });
      }
    };
  }

  async id() {
    return (await this.#session).id;
  }

  async send(text, options) {
    for await (const event of this.stream(text, options)) {
      if (event.type === "done") return event.response;
    }
  }

  async *stream(text, { signal, command = false } = {}) {
    if (typeof text !== "string") throw new TypeError("the prompt must be a string");
    if (this.#destroyed) throw new ClaudeError("the session was destroyed", "destroyed");
    signal?.throwIfAborted();
    const controller = new AbortController();
    const abort = () => controller.abort(signal.reason);
    signal?.addEventListener("abort", abort);
    this.#turns.add(controller);
    let turn;
    try {
      turn = (await unlessAborted(this.#session, controller.signal)).turn(text, command);
      // At once, even while the caller is busy with an event.
      controller.signal.addEventListener("abort", () => turn?.cancel());
      while (turn) {
        const event = JSON.parse(await unlessAborted(turn.next(), controller.signal));
        if (event === null) throw new ClaudeError("the turn ended with no response");
        if (event.type === "done" || event.type === "error") turn = undefined;
        if (event.type === "error") throw this.#failure(event);
        yield event;
      }
    } finally {
      turn?.cancel();
      signal?.removeEventListener("abort", abort);
      this.#turns.delete(controller);
    }
  }

  #failure({ message, kind }) {
    const thrown = this.#thrown.get(message);
    return this.#thrown.delete(message) ? thrown : new ClaudeError(message, kind);
  }

  async interrupt() {
    if (!this.#destroyed) await (await this.#session).interrupt().catch(failed);
  }

  destroy() {
    return this.#end(new ClaudeError("the session was destroyed", "destroyed"));
  }

  #end(reason) {
    this.#release();
    for (const turn of this.#turns) turn.abort(reason);
    this.#destroyed ??= this.#session.then(
      (session) => session.destroy().catch(failed),
      () => {},
    );
    return this.#destroyed;
  }
}

// For `await using`, from Node 20.4.
if (Symbol.asyncDispose) Claude.prototype[Symbol.asyncDispose] = Claude.prototype.destroy;

module.exports = { Claude, ClaudeError };
