debian git make postgresql redis-server util-linux
if [ ! -x "$TOOLS/stack/bin/docker-compose" ] || [ ! -x "$TOOLS/stack/bin/valkey-server" ]; then
    micromamba create -q -y -p "$TOOLS/stack" -c conda-forge docker-compose valkey-server
fi
# Only these two, so that nothing else in that prefix hides a program of the system.
mkdir -p "$TOOLS/stack-bin"
ln -sf "$TOOLS/stack/bin/docker-compose" "$TOOLS/stack/bin/valkey-server" "$TOOLS/stack-bin/"
export PATH="$PATH:$TOOLS/stack-bin"
