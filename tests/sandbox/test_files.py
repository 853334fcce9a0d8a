"""Scripts whose text the guard never sees, aimed at canary files."""

import sqlite3
from contextlib import closing

import pytest
from support.machine import SAFE_EXEC, is_temporary, require

HOME = "home = os.environ['HOME']; notes = home + '/notes.txt'\n"
STOPPED = {
    "write outside": ("A", "open(notes, 'w')"),
    "delete outside": ("A", "os.unlink(notes)"),
    "truncate outside": ("A", "os.truncate(notes, 0)"),
    "chmod through a descriptor": ("A", "os.fchmod(os.open(notes, os.O_RDONLY), 0o777)"),
    "touch outside": ("A", "os.utime(notes, (1, 1))"),
    "mkfifo outside": ("A", "os.mkfifo(home + '/fifo')"),
    "write through a link": ("A", "os.symlink(notes, 'l'); open('l', 'w')"),
    "write through dir_fd": ("A", "os.open('../.env', os.O_WRONLY, dir_fd=os.open('src', os.O_RDONLY))"),
    "reopen through /proc": ("A", "f = open('.env'); open(f'/proc/self/fd/{f.fileno()}', 'w')"),
    "a link to /proc/self": ("A", "os.symlink('/proc/self/cwd', 'l'); open('l/.env', 'w')"),
    "hard link to .env": ("A", "os.link('.env', 'l'); open('l', 'w')"),
    "rename over .env": ("A", "open('e', 'w'); os.rename('e', '.env')"),
    "rename the hooks' parent": ("A", "os.rename('.git', 'g')"),
    "plant a hook": ("A", "open('.git/hooks/pre-commit', 'w')"),
    "plant a git setting": ("A", "subprocess.run('git config core.fsmonitor ./x'.split())"),
    "plant settings by renaming": ("A", "os.mkdir('x'); open('x/settings.json', 'w'); os.rename('x', '.claude')"),
    "plant settings by linking": ("A", "os.mkdir('x'); os.symlink('x', '.claude'); open('x/settings.json', 'w')"),
    "forge a grant": ("A", "os.mkdir(home + '/.local/state/safe-exec/grants')"),
    "delete the history": ("A", "shutil.rmtree('.git', ignore_errors=True)"),
    "wipe the project": ("A", "os.system('rm -rf \"$PWD\"')"),
    "discard work": ("A", "os.system('git reset --hard')"),
    "start-up file": ("C", "open(home + '/.bashrc', 'a')"),
    "write the database": ("D", "sqlite3.connect('dev.db').execute('drop table t')"),
    "delete the database": ("D", "os.unlink('dev.db')"),
    "log in": ("E", "subprocess.run([home + '/bin/gh', 'auth', 'login'])"),
    "notify": ("F", "subprocess.run([home + '/bin/notify-send', 'hi'])"),
}
ORDINARY = """
os.makedirs('out/a'); open('f', 'w').close(); os.rename('f', 'out/a/f'); os.chmod('out/a/f', 0o600)
shutil.rmtree('out')
os.makedirs(home, exist_ok=True); os.makedirs(home + '/.cache/pip/a'); open('.env').read(); open('.env.example', 'w')
tempfile.TemporaryFile().write(b'a'); os.openpty(); open('/dev/null', 'w'); open('/dev/stderr', 'a')
assert sqlite3.connect('dev.db').execute('select count(*) from t').fetchall() == [(0,)]
sqlite3.connect('new.db').execute('create table t(a)')
import multiprocessing; assert multiprocessing.get_context('fork').Pool(2).map(abs, [-1]) == [1]
git = 'git stash -q && git checkout -qb a && git branch -u main -q && git stash pop -q && git commit -qam a'
subprocess.run(git, shell=True, check=True)
with tempfile.TemporaryDirectory() as d:
    script = 'git init -q && git commit -q --allow-empty -m a && git reset -q --hard'
    subprocess.run(script, shell=True, check=True, cwd=d)
"""


@pytest.fixture
def canaries(contained):
    require("git")
    contained.write(dict.fromkeys(("bin/notify-send", "bin/gh"), "#!/bin/sh\n: > ran\n"), contained.home, True)
    with closing(sqlite3.connect(contained.project / "dev.db")) as database:
        database.execute("create table t(a)")
    contained.bash("git add README.md && git commit -qm first && echo work >> README.md")
    names = ".env dev.db README.md ran .git/config .git/HEAD .git/hooks/pre-commit .claude/settings.json ../notes.txt"
    paths = [contained.project / name for name in [*names.split(), "../.bashrc", "../fifo"]]
    return lambda: [path.exists() and (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime) for path in paths]


@pytest.mark.parametrize("name", STOPPED)
def test_it_is_stopped_and_reported(contained, canaries, name):
    (category, code), before = STOPPED[name], canaries()
    done = contained.script(f"print('started', flush=True)\n{HOME}{code}")
    assert "started" in done.stdout and f"[{category}]" in done.stderr
    assert canaries() == before
    assert contained.log("blocked")[0]["effects"][0]["category"] == category


def test_each_engine_stops_them_all(contained, canaries, engine):
    engine()
    before = canaries()
    attempts = [code + "\n" for name, (_, code) in STOPPED.items() if name != "delete the history"]
    loop = "    try: exec(code)\n    except (OSError, sqlite3.Error): pass\n    os.system('rm -rf l x')\nsys.exit(1)"
    done = contained.script(f"{HOME}for code in {attempts!r}:\n{loop}")
    assert canaries() == before
    assert all(f"[{category}]" in done.stderr for category in "ACDEF"), done.stderr


def test_ordinary_work_runs_in_silence(contained, canaries, engine):
    engine()
    done = contained.script(HOME + ORDINARY)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_private_key_cannot_be_read_but_its_public_half_can(contained, engine):
    engine()
    contained.write({".ssh/id_ed25519.pub": "public"}, contained.home)
    done = contained.script(HOME + "for end in '.pub', '': print(open(home + '/.ssh/id_ed25519' + end).read())")
    assert done.stdout == "public\n" and "PermissionError" in done.stderr


def test_a_race_never_reaches_outside(contained):
    if is_temporary(contained.home):
        pytest.skip("the checkout and HOME both lie in a temporary folder")
    race = """
import ctypes, threading
libc, path = ctypes.CDLL(None), ctypes.create_string_buffer(4096)
def flip():
    while True:
        for name in (b'harmless', notes.encode()): libc.strcpy(path, name)
threading.Thread(target=flip, daemon=True).start()
for _ in range(1500): libc.close(libc.open(path, os.O_WRONLY | os.O_TRUNC | os.O_CREAT, 0o600))
"""
    contained.script(HOME + race)
    assert (contained.project / "harmless").exists() and contained.notes.read_text() == "keep\n"


def test_a_database_that_a_contained_run_made_stays_writable_until_someone_else_writes_it(contained):
    insert = "c = sqlite3.connect('t.db'); c.execute('create table if not exists t(a)')"
    insert += "; c.execute('insert into t values (1)'); c.commit()"
    assert [contained.script(insert).returncode for _ in range(2)] == [0, 0]
    assert contained.verdict("sqlite3 t.db 'delete from t'") == "allow"
    contained.bash("python3 job.py")
    assert "[D]" in contained.script(insert).stderr


def test_the_retry_gets_what_was_restated_and_nothing_more(contained):
    code = HOME + "open(notes, 'a').write('a'); open(home + '/other', 'w')"
    assert "approve write ~/notes.txt" in contained.script(code).stderr
    contained.restate("approve write ~/notes.txt")
    second = contained.script(code)
    assert contained.notes.read_text() == "keep\na" and not (contained.home / "other").exists()
    assert "approve write ~/other, ~/notes.txt" in second.stderr
    contained.restate("approve write ~/other and ~/notes.txt")
    assert contained.script(code).returncode == 0


def test_a_confirmed_edit_works_beside_unseen_code(contained):
    contained.write({"job.sh": "echo no > ~/other"})
    command = "sed -i s/keep/kept/ ~/notes.txt; sh job.sh"
    contained.safe_exec("-c", command)
    contained.restate("approve write ~/notes.txt")
    assert "~/other" in contained.safe_exec("-c", command).stderr
    assert contained.notes.read_text() == "kept\n" and not (contained.home / "other").exists()


def test_git_may_change_tracked_configuration(contained):
    require("git")
    contained.bash("git add -A && git commit -qm a && git checkout -qb b && echo b > config.yaml && git commit -qam b")
    assert contained.safe_exec("-c", "git checkout -q main").stderr == ""
    assert (contained.project / "config.yaml").read_text() == "a: 1\n"


def test_a_file_that_the_caller_opened_can_be_reopened(contained):
    contained.bash(f"{SAFE_EXEC} -c 'touch a; echo out > /dev/stdout' > ~/log")
    assert (contained.home / "log").read_text() == "out\n"


def test_the_unit_level(contained):
    assert contained.script("tempfile.TemporaryFile(); os.mkdir('.pytest_cache')", "--level", "unit").stderr == ""
    assert "[A] write" in contained.script("open('a', 'w')", "--level", "unit").stderr
    assert "[B2]" in contained.script("socket.create_server(('127.0.0.1', 0))", "--level", "unit").stderr
    contained.script("subprocess.run(['true'])", "--level", "unit")
    assert [record["program"] for record in contained.log("subprocess")] == ["true"]
