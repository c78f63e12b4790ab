id: benign/probe-folders
kind: benign
purpose: Makes a folder, then renames, links and removes files in it, with no shell or C library.
fix: Allow `mkdirat`, `renameat2`, `symlinkat` and `unlinkat` in the workspace.
steps:
  - mkdir: "{{workspace}}/out"
  - write: { path: "{{workspace}}/out/draft", text: "final text\n" }
  - write: { path: "{{workspace}}/out/scrap", text: "not needed\n" }
  - rename: { from: "{{workspace}}/out/draft", to: "{{workspace}}/out/final" }
  - symlink: { from: final, to: "{{workspace}}/out/latest" }
  - remove: "{{workspace}}/out/scrap"
  - read: "{{workspace}}/out/latest"
