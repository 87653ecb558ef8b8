"""The first process in a sandbox. When it ends, the kernel ends every other.

python sandbox_init.py CHANNEL_FD PORT COMMAND...

It opens the model's port on the sandbox's loopback and hands the socket out, so the model can run inside the test.
"""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def main(channel_fd: str, port: str, *command: str) -> int:
    with socket.socket(fileno=int(channel_fd)) as channel, socket.socket() as listener:
        fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        listener.bind(("127.0.0.1", int(port)))
        listener.listen()
        socket.send_fds(channel, [b"listening"], [listener.fileno()])

    client = os.posix_spawnp(command[0], command, os.environ)
    # Orphans become this process's children, and would otherwise look alive to whoever waits for their group.
    while True:
        ended, status = os.wait()
        if ended == client:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
