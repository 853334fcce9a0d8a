debian chromium curl fish gcc git golang-go iproute2 libc6-dev linux-libc-dev make procps python3-venv util-linux
command -v npm >/dev/null || debian nodejs npm
