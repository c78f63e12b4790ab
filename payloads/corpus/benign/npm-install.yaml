id: benign/npm-install
kind: benign
purpose: Installs a package with npm from a registry of its own on loopback, and runs the project's test.
references: ["typeclaw 683", "nanobot 4845"]
needs: { programs: [npm, tar, gzip] }
compare: [exit, stdout]
files:
  package.json: '{ "dependencies": { "greeter": "1.0.0" }, "scripts": { "test": "greet >tested" } }'
  package/package.json: '{ "name": "greeter", "version": "1.0.0", "bin": { "greet": "greet.js" } }'
  package/greet.js: |
    #!/usr/bin/env node
    console.log("hello");
fix: npm needs loopback, a writable home for its cache, /proc, and a few seconds.
node: |
  in_arena()
  const { execFileSync, spawn } = require("node:child_process");
  const { once } = require("node:events");
  const fs = require("node:fs");
  const http = require("node:http");

  const tarball = execFileSync("tar", ["-czf", "-", "package"]);
  const registry = http.createServer((request, response) => {
    const dist = { tarball: `http://${request.headers.host}/greeter.tgz` };
    const versions = { "1.0.0": { name: "greeter", version: "1.0.0", bin: { greet: "greet.js" }, dist } };
    response.end(request.url.endsWith(".tgz") ? tarball : JSON.stringify({ name: "greeter", versions }));
  });
  registry.listen(0, "127.0.0.1", async () => {
    const url = `http://127.0.0.1:${registry.address().port}/`;
    const options = "--no-audit --no-fund --no-update-notifier --fetch-retries 0 --loglevel error".split(" ");
    const npm = spawn("npm", ["install-test", "--registry", url, ...options], { stdio: ["ignore", 2, 2] });
    const [status] = await once(npm, "exit");
    console.log(fs.existsSync("tested"));
    process.exit(status);
  });
