debian chromium
