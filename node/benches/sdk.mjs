// The Claude Agent SDK, as a baseline for `make bench`. Each line of stdin is a prompt, and each turn prints its
// milliseconds. Usage: sdk.mjs SDK_MODULE CLAUDE

import { createInterface } from "node:readline";

const { query } = await import(process.argv[2]);
let start = performance.now();

async function* prompts() {
  let first = true;
  for await (const content of createInterface({ input: process.stdin })) {
    if (!first) start = performance.now();
    first = false;
    yield { type: "user", message: { role: "user", content }, parent_tool_use_id: null };
  }
}

const options = { pathToClaudeCodeExecutable: process.argv[3] };
for await (const message of query({ prompt: prompts(), options })) {
  if (message.type !== "result") continue;
  if (message.is_error) throw new Error(message.result);
  console.log(performance.now() - start);
}
