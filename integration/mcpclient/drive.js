// Drives every tool of `fsmount mcp` with the official TypeScript SDK, beside a
// live mount of the same namespace. Usage: node drive.js NAMESPACE MOUNT
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [namespace, mount] = process.argv.slice(2);
const readMounted = (path) => fs.readFileSync(`${mount}/${path}`, "utf8");

async function connect(flags) {
  const client = new Client({ name: "drive", version: "1" });
  const args = ["mcp", namespace, ...flags];
  await client.connect(new StdioClientTransport({ command: "fsmount", args, env: process.env }));
  assert.equal(client.getInstructions(), execFileSync("fsmount", ["instructions", ...flags], { encoding: "utf8" }));
  return client;
}

async function toolNames(client) {
  return (await client.listTools()).tools.map((tool) => tool.name).sort();
}

const reader = await connect(["--read-only"]);
const readers = ["list_files", "read_file", "search_content"];
assert.deepEqual(await toolNames(reader), readers);
await assert.rejects(reader.callTool({ name: "write_file", arguments: { path: "x", content: "" } }), /unknown tool/);
await reader.close();

const all = [...readers, "append_file", "check_lines", "delete_file", "move_file", "replace_lines", "write_file"];
const client = await connect(["--allow-delete", `--include-tools=${all}`]);
const called = new Set();

async function call(name, args, fails = false) {
  called.add(name);
  const { content, isError = false } = await client.callTool({ name, arguments: args });
  assert.equal(isError, fails, content[0].text);
  return content[0].text;
}

// The mount is read before each change, so that the kernel has something stale to forget.
const path = "notes/plan.md";
assert.ok(!fs.existsSync(`${mount}/${path}`));
await call("write_file", { path, content: "один\n" });
assert.equal(readMounted(path), "один\n");
await call("append_file", { path, content: "один\n二", unique: true });
assert.equal(readMounted(path), "один\n二\n");
await call("replace_lines", { path, start_line: 1, end_line: 1, content: "ОДИН" });
assert.equal(readMounted(path), "ОДИН\n二\n");
await call("move_file", { src: path, dst: "archive/plan.md" });
assert.ok(!fs.existsSync(`${mount}/${path}`));
assert.equal(readMounted("archive/plan.md"), "ОДИН\n二\n");
await call("delete_file", { path: "archive/plan.md" });
assert.deepEqual(fs.readdirSync(`${mount}/archive`), []);

// The other way round, with no fsync, and with a name that is not in NFC.
const made = "notes/cafe\u0301.txt";
assert.match(await call("read_file", { path: made }, true), /^Error: .* not found/);
fs.writeFileSync(`${mount}/${made}`, "\ufefffirst\r\n");
assert.equal(await call("read_file", { path: made }), "     1\tfirst\r");
fs.appendFileSync(`${mount}/${made}`, "second");
const [hit] = JSON.parse(await call("search_content", { query: "SECOND" })).files;
assert.deepEqual([hit.file, hit.line], [made, 2]);
fs.appendFileSync(`${mount}/${made}`, "\r\nthird\r\n");
const presence = JSON.parse(await call("check_lines", { lines: ["first", "third", "fourth"] }));
assert.deepEqual(presence, { found: ["first", "third"], missing: ["fourth"] });
fs.writeFileSync(`${mount}/notes/image.png`, Buffer.from([0x89, 0, 0xff]));
const { files } = JSON.parse(await call("list_files", { directory: "notes" }));
assert.deepEqual(
  files.map((file) => `${file.path} ${file.size}`),
  [`${made} 25B`, "notes/image.png 3B"],
);
assert.match(await call("read_file", { path: "notes/image.png" }, true), /binary/);

assert.deepEqual([...called].sort(), await toolNames(client));
await client.close();
console.log(`called ${called.size} tools`);
