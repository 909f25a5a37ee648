"""A user's account, whose programs get none of the tests' environment."""

import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit


class Account:
    def __init__(self, home):
        self.home = home
        self.folder = home / "psi"
        self.path = f"{home}/psi-env/bin:/usr/bin:/bin"

    def command(self, *arguments, **env):
        settings = {"HOME": self.home, "PATH": "/usr/bin:/bin", **env}
        return ["env", "-i", *(f"{name}={value}" for name, value in settings.items()), *arguments]

    def run(self, *arguments, **env):
        command = self.command(*arguments, **env)
        return subprocess.run(command, cwd=self.home, capture_output=True, text=True)

    def script(self, text, **env):
        """Runs it with the virtual environment active."""
        return self.run("bash", "-c", text, PATH=self.path, **env)

    def psi(self, *arguments):
        done = self.run("psi", *arguments, PATH=self.path)
        assert done.returncode == 0, done.stderr
        return done.stdout


@contextmanager
def down(publisher):
    """The publisher stops serving, and then comes back at its address."""
    url = publisher.call("stop")["url"]
    yield
    publisher.call("serve", urlsplit(url).netloc)
