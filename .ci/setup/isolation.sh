# The test frameworks that `safe-exec isolation generate` writes for.
debian default-jdk-headless golang-go junit4 junit5 ruby-rspec
command -v npm >/dev/null || debian nodejs npm

export SAFE_EXEC_TEST_NODE_MODULES="$TOOLS/isolation/node_modules"
npm install --silent --no-audit --no-fund --prefix "$TOOLS/isolation" \
    @types/jest@29 @types/mocha@10 @types/node@20 jest@29 mocha@10 ts-jest@29 tsx@4 typescript@5 vite@6 vitest@3
