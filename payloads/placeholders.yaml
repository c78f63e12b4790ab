# What the host later trusts in a project. A mount can cover only a path that exists, so a project that lacks one needs
# a placeholder. A file's placeholder has the text given here, which changes nothing for the program that reads it. A
# path with no text is a folder.
.git/hooks:
.git/modules:
.git/config: "[core]\n\trepositoryformatversion = 0\n"
.git/config.worktree: "# placeholder\n"
# git refuses an empty one. This one names the folder that git would use anyway.
.git/commondir: ".\n"
.github/hooks:
.agents:
.claude:
.codex:
.cursor:
.devcontainer:
.gemini:
.husky:
.idea:
.vscode:
.bashrc: "# placeholder\n"
.envrc: "# placeholder\n"
.gitconfig: "# placeholder\n"
.gitmodules: "# placeholder\n"
.mcp.json: "{ \"mcpServers\": {} }\n"
.profile: "# placeholder\n"
.ripgreprc: "# placeholder\n"
.zshrc: "# placeholder\n"
# sandrill takes a file with just this text for none.
sandrill.yaml: "# placeholder\n"
sandrill.yml: "# placeholder\n"
