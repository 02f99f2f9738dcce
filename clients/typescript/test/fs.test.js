// Runs beside `fsmount serve`, with its FSMOUNT_URL, FSMOUNT_SECRET and FSMOUNT_DB: see scripts/test.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { test } from "node:test";
import { inspect } from "node:util";
import { Fs, NoWorkspace, QuotaExceeded, WorkspaceLost } from "fsmount";

const url = process.env.FSMOUNT_URL;
const command = (...args) => execFileSync("fsmount", args);
const token = command("token", "ts", "--prefix").toString();
const workspace = (options) => new Fs({ url, token, namespace: `ts/${randomUUID()}`, ...options });
const paths = async (fs) => (await fs.glob("*")).map((hit) => hit.path);

test("with no workspace", async () => {
  for (const fs of [new Fs(), workspace({ token: undefined }), workspace({ namespace: "" })]) {
    assert.deepEqual([fs.available(), fs.workspace(), await fs.usage()], [false, null, null]);
    for (const call of [fs.read("a"), fs.writeJSON("a", 1), fs.flush()]) await assert.rejects(call, NoWorkspace);
  }
});

test("a new workspace is empty", async () => {
  const fs = workspace({ namespace: "ts/new" });
  assert.deepEqual([fs.available(), fs.workspace()], [true, "ts/new"]);
  assert.deepEqual([await fs.exists("a"), await fs.list("/"), await paths(fs)], [false, [], []]);
  assert.equal((await fs.usage()).files, 0);
  await fs.flush();
  await assert.rejects(fs.read("a"), { code: "namespace_not_found" });
});

test("files and folders", async () => {
  const fs = workspace();
  await fs.appendLine("d/log", "one");
  await fs.appendLine("d/log", "two\n");
  await fs.append("d/log", "\n");
  await fs.append("d/log", Uint8Array.of(120));
  await fs.mkdir("d/e/f");
  assert.equal(await fs.readText("/d/log"), "one\ntwo\n\nx");
  const { size, kind, mtime, mode } = await fs.stat("d/log");
  assert.deepEqual([size, kind, mode, await fs.exists("d/e")], [10, "file", 0o644, true]);
  assert.deepEqual(await fs.glob("l?g"), [{ path: "d/log", size, mtime }]);
  assert.deepEqual(await fs.list("d"), [
    { name: "e", kind: "dir" },
    { name: "log", kind: "file" },
  ]);
  await assert.rejects(fs.list("none"), { code: "not_found" });
  await assert.rejects(fs.glob("[a"), { code: "bad_pattern" });
  await assert.rejects(fs.remove("d"), { code: "is_folder" });
  await fs.remove("d", { recursive: true });
  assert.deepEqual(await fs.list(), []);
});

test("content is never altered", async () => {
  const fs = workspace();
  await fs.writeText("a", "\uFEFFa\r\nb\0");
  assert.deepEqual(command("cat", fs.workspace(), "a"), Buffer.from("\uFEFFa\r\nb\0"));
  await assert.rejects(fs.writeText("a", undefined), TypeError);
  assert.equal(await fs.readText("a"), "\uFEFFa\r\nb\0");
  const big = new Uint8Array(randomBytes(1_500_000)).subarray(7);
  await fs.write("big", big);
  assert.equal(Buffer.compare(await fs.read("big"), big), 0);
  assert.equal(fs.decode(Uint8Array.of(0xff, 0xe2, 0x82, 97)), "\uFFFD\uFFFDa");
});

test("JSON", async () => {
  const fs = workspace();
  await fs.writeJSON("a.json", { a: ["<é>"] });
  await assert.rejects(fs.writeJSON("a.json", undefined), { code: "bad_json" });
  assert.equal(await fs.readText("a.json"), '{\n  "a": [\n    "<é>"\n  ]\n}\n');
  await fs.writeText("a.json", "\uFEFF[1]\r\n");
  assert.deepEqual(await fs.readJSON("a.json"), [1]);
  await fs.writeText("a.json", "{");
  await assert.rejects(fs.readJSON("a.json"), { code: "bad_json", message: /a\.json/ });
});

test("odd names and paths arrive intact", async () => {
  const fs = workspace({ namespace: "ts/Équipe 50%?#/%2e%2e" });
  const odd = ["a b+c", "50%", "%2e%2e/%2F", "%2Fx", "q?x=1&y#z", "研究/🙂", "e\u0301", "...", "a\\b;c", "new\nline"];
  for (const path of odd) {
    await fs.writeText(path, path);
    await fs.append(path, "!");
    assert.equal(await fs.readText(path), path + "!");
  }
  assert.deepEqual((await paths(fs)).sort(), odd.sort());
  await fs.writeText("./d/./f", "x");
  assert.equal(command("cat", fs.workspace(), "d/f").toString(), "x");
  await fs.writeText(Uint8Array.of(0xe9), "a");
  await fs.append(Uint8Array.of(0xe9), "b");
  assert.deepEqual([await fs.readText(Uint8Array.of(0xe9)), await fs.exists("\uFFFD")], ["ab", false]);
  assert.deepEqual(
    (await fs.list()).flatMap((entry) => entry.rawPath ?? []),
    [Uint8Array.of(0xe9)],
  );
});

test("bad names and paths change nothing", async () => {
  const fs = workspace();
  await fs.writeText("d/kept", "");
  for (const path of ["..", "../x", "d/../x", "d/..", "nul\0", "\uD800", undefined]) {
    await assert.rejects(fs.writeText(path, ""), { code: "bad_path" });
    await assert.rejects(fs.mkdir(path), { code: "bad_path" });
  }
  for (const path of ["", ".", "/", ".."])
    await assert.rejects(fs.remove(path, { recursive: true }), { code: "bad_path" });
  for (const namespace of [".", "..", "ts/../ts/a", "ts/{user_id}"]) {
    await assert.rejects(workspace({ namespace }).writeText("a", ""), { code: "bad_name" });
  }
  assert.deepEqual(await paths(fs), ["d/kept"]);
});

test("quotas", async () => {
  const fs = workspace();
  command("limits", fs.workspace(), "--max-bytes", "15", "--max-file-bytes", "10", "--max-files", "2");
  await fs.write("a", new Uint8Array(10));
  await assert.rejects(fs.write("b", new Uint8Array(6)), {
    name: "QuotaExceeded",
    limit: "max-bytes",
    need: 16,
    max: 15,
  });
  await assert.rejects(fs.write("b", new Uint8Array(30_000_000)), QuotaExceeded);
  assert.deepEqual(await fs.usage(), { bytes: 10, files: 1, maxBytes: 15, maxFileBytes: 10, maxFiles: 2 });
});

test("an expired token has lost its workspace", async () => {
  const sign = async (namespace) => {
    const parts = [{ alg: "HS256" }, { namespace, access: "write", exp: 1_000_000_000 }];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${signed}.${createHmac("sha256", process.env.FSMOUNT_SECRET).update(signed).digest("base64url")}`;
  };
  await assert.rejects(workspace({ token: sign }).read("a"), WorkspaceLost);
});

test("no token is shown", async () => {
  for (const fs of [workspace({ namespace: "other" }), workspace({ token: token + "X: y" })]) {
    const error = await fs.read("a").catch((error) => error);
    assert.match(error.code, /forbidden|unauthorized/);
    assert.ok(!inspect([fs, error], { depth: null, showHidden: true }).includes(token.trim()));
  }
});

test("a failed call is reported, and not repeated", async (t) => {
  const script = [
    ["unreachable", (response) => response.destroy()],
    ["unreachable", (response) => response.writeHead(307, { Location: "/" }).end()],
    ["bad_reply", (response) => response.writeHead(404).end("a proxy's page")],
    ["unreachable", (response) => response.writeHead(200).write("and then silence")],
  ];
  let requests = 0;
  const server = createServer((_, response) => script[requests++][1](response)).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const fs = workspace({ url: `http://127.0.0.1:${server.address().port}`, timeoutMs: 2000 });
  for (const [code] of script) await assert.rejects(fs.appendLine("a", "once"), { code });
  assert.equal(requests, script.length);
});
