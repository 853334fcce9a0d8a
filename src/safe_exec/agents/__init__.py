"""Claude Code, Codex and Gemini CLI: their hooks, their settings and their chats."""
