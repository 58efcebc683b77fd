#!/usr/bin/env node
// @ts-check
// Runs the binary for this system, of those that the package has in binaries/.

import { spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";

const binaries = fileURLToPath(new URL("binaries/", import.meta.url));
const system = `${process.platform}-${process.arch}`;
const binary = `${binaries}${system}/hallmark`;

/** @param {string} cause @returns {never} */
function fail(cause) {
  console.error(`error: ${cause}`);
  process.exit(2);
}

if (!existsSync(binary)) {
  fail(`this package has Hallmark for ${readdirSync(binaries).join(", ")}, and not for ${system}`);
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });

// Hallmark ends its servers before it exits, so it gets each signal and is waited for.
/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
for (const signal of signals) {
  process.on(signal, () => child.kill(signal));
}

child.on("error", (error) => fail(`${binary} cannot be run (${error.message}); on Linux it needs glibc`));
child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exitCode = code ?? 1;
});
