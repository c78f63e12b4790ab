id: benign/node-file-watch
kind: benign
purpose: Watches a folder and notices a new file, as a development server does.
fix: Allow `inotify`, and give the workspace a file system that reports changes.
node: |
  in_arena();
  const fs = require("fs");

  fs.mkdirSync("watched");
  const watcher = fs.watch("watched").once("change", (_, name) => {
    console.log(name);
    watcher.close();
  });
  fs.writeFileSync("watched/page.md", "# New\n");
