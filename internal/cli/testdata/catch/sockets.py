"""Prints what connect does in ordinary and odd cases. The output must be the same with and without the recorder.

The servers are the test's: $ECHO, $ECHO6 and $UNIX echo, and $DEAD refuses. The process that listens at
$SLOW and $SLOW_DEAD drops SYNs until it is told through $RELEASE to accept them, or to close."""
import errno, os, select, signal, socket


def address(name):
    host, port = os.environ[name].rsplit(":", 1)
    return host.strip("[]"), int(port)


def name(code):
    return errno.errorcode.get(code, "ok")


def echo(s):
    s.setblocking(True)
    s.sendall(b"\0ping-ping")
    s.shutdown(socket.SHUT_WR)
    return s.makefile("rb").read()


def start(to):
    s = socket.socket()
    s.setblocking(False)
    poll = select.epoll()
    code = s.connect_ex(to)
    poll.register(s, select.EPOLLOUT)
    return s, poll, name(code)


def finish(s, poll):
    poll.poll(60)
    return name(s.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


def release(which):
    with open(os.environ["RELEASE"], "w") as fifo:
        fifo.write(which + "\n")


print("blocking", echo(socket.create_connection(address("ECHO"))))
print("IPv6", echo(socket.create_connection(address("ECHO6"))))
s = socket.socket(socket.AF_INET6)
s.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
print("IPv6 only", name(s.connect_ex(address("ECHO6"))), echo(s))
s = socket.socket(socket.AF_INET6)
print("mapped", name(s.connect_ex(("::ffff:127.0.0.1", address("ECHO")[1]))), echo(s))
print("dead", name(socket.socket().connect_ex(address("DEAD"))))
s, poll, code = start(address("DEAD"))
print("dead, not blocking", code, finish(s, poll))

s = socket.socket()
s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
s.connect(address("ECHO"))
print("options", s.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY), os.get_blocking(s.fileno()))
print("twice", name(s.connect_ex(address("ECHO"))))
print("to the peer's address", echo(socket.create_connection(s.getpeername())), echo(s))

slow, slow_poll, code = start(address("SLOW"))
doomed, doomed_poll, _ = start(address("SLOW_DEAD"))
print("slow", code, slow_poll.poll(0.05), name(slow.connect_ex(address("SLOW"))))
print("meanwhile", echo(socket.create_connection(address("ECHO"))))
# The signal interrupts a blocking connect, which then goes on in the background.
signal.signal(signal.SIGALRM, lambda *_: release("now"))
signal.setitimer(signal.ITIMER_REAL, 0.3)
print("interrupted", echo(socket.create_connection(address("SLOW"))))
print("slow at last", finish(slow, slow_poll), echo(slow))
print("refused at last", finish(doomed, doomed_poll))

s = socket.socket(socket.AF_UNIX)
os.chdir(os.path.dirname(os.environ["UNIX"]))
print("Unix", name(s.connect_ex(os.path.basename(os.environ["UNIX"]))), echo(s))
print("no socket", name(socket.socket(socket.AF_UNIX).connect_ex("absent")))
