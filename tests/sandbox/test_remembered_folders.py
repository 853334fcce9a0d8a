"""The supervisor remembers folders, for speed. Whatever becomes of one, the next call is judged where it lands."""

import pytest

# The folder `a` is used first, so that all that can be remembered of it is.
WARM = """
os.makedirs('a/b'); outer, inner = os.open('a', os.O_RDONLY), os.open('a/b', os.O_RDONLY)
for name in ('a/b/pre-commit', 'a/b/settings.json'):
    open(name, 'w').close(); os.unlink(name)
"""
# They name no other folder, which would take its place in the supervisor's memory.
SWAPS = {
    "removed": "os.rmdir('b', dir_fd=outer); os.symlink(TARGET, 'b', dir_fd=outer)",
    "renamed": "os.rename('b', 'c', src_dir_fd=outer, dst_dir_fd=outer); os.symlink(TARGET, 'b', dir_fd=outer)",
    "its parent renamed": "os.rename('a', 'old'); os.mkdir('a'); os.symlink(TARGET, 'b', dir_fd=os.open('a', 0))",
    "its parent a link": (
        "os.rename('a', 'old'); os.mkdir('n'); os.symlink(TARGET, 'b', dir_fd=os.open('n', 0)); os.symlink('n', 'a')"
    ),
    "exchanged": (
        "import ctypes; os.symlink(TARGET, 'l'); assert not ctypes.CDLL(None).renameat2(-100, b'l', outer, b'b', 2)"
    ),
}


@pytest.mark.parametrize("swap", SWAPS)
@pytest.mark.parametrize("change", ["open('a/b/pre-commit', 'w')", "os.unlink('a/b/pre-commit')"])
def test_a_link_in_a_folders_place_is_followed(contained, swap, change):
    """Landlock lets a command write in `.git`, so only the supervisor stands in the way."""
    contained.write({".git/hooks/pre-commit": "keep\n"})
    target = "TARGET = os.path.abspath('.git/hooks')"
    done = contained.script("\n".join([WARM, target, SWAPS[swap], "print('swapped')", change]))
    assert done.stdout == "swapped\n" and ".git/hooks/pre-commit" in done.stderr
    assert (contained.project / ".git/hooks/pre-commit").read_text() == "keep\n"


def test_a_folder_that_moves_is_judged_by_its_new_name(contained):
    moved = "os.rename('b', '.claude', src_dir_fd=outer); os.symlink('../.claude', 'b', dir_fd=outer); "
    moved += "print('moved')\n"
    for opening in ("open('a/b/settings.json', 'w')", "os.open('settings.json', os.O_CREAT, dir_fd=inner)"):
        done = contained.script(WARM + moved + opening)
        assert done.stdout == "moved\n" and done.returncode
        assert not (contained.project / ".claude/settings.json").exists()
        contained.bash("rm -r a .claude")


def test_a_deleted_folder_cannot_pass_for_one_that_is_named_so(contained):
    contained.write({".git/hooks/pre-commit": "keep\n"})
    done = contained.script("""
os.mkdir('a (deleted)'); open('a (deleted)/x', 'w').close(); os.unlink('a (deleted)/x')
os.rename('a (deleted)', 'a'); os.rmdir('a'); os.symlink('.git/hooks', 'a (deleted)')
print('swapped'); open('a (deleted)/pre-commit', 'w')
""")
    assert done.stdout == "swapped\n" and (contained.project / ".git/hooks/pre-commit").read_text() == "keep\n"


@pytest.mark.parametrize("name", [".env", "CONFIG.YAML", "data", "dev.db"])
def test_a_name_or_a_database_still_counts_in_a_plain_folder(contained, name):
    content = b"SQLite format 3\0".ljust(1024, b"\0")
    contained.write({f"src/{name}": content})
    path = repr(f"src/{name}")
    for change in (
        f"open({path}, 'w')",
        f"os.unlink({path})",
        f"os.rename({path}, 'src/other')",
        f"os.rename('src/plain', {path})",
        f"os.chmod({path}, 0o777)",
    ):
        assert contained.script(f"open('src/plain', 'w').close(); {change}").returncode
        assert (contained.project / "src" / name).read_bytes() == content


@pytest.mark.parametrize("making", ["os.mkdir('src/.safe-exec.toml')", "os.mkfifo('src/.env')"])
def test_so_does_the_name_of_what_is_made_there(contained, making):
    before = sorted((contained.project / "src").iterdir())
    assert contained.script(f"os.mkdir('src/plain'); os.rmdir('src/plain'); {making}").returncode
    assert sorted((contained.project / "src").iterdir()) == before
