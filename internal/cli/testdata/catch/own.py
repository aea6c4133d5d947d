"""Calls listeners of its own, of each kind, and a worker pool."""
import multiprocessing, os, socket, tempfile

if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    for family, bound, called in [
        (socket.AF_INET, ("0.0.0.0", 0), None),
        (socket.AF_INET6, ("::1", 0), None),
        (socket.AF_UNIX, "\0own-%d" % os.getpid(), None),
        (socket.AF_UNIX, "relative", os.path.abspath("relative")),
        (socket.AF_UNIX, "temporary", "renamed"),
    ]:
        server = socket.socket(family)
        server.bind(bound)
        server.listen()
        if called == "renamed":
            os.rename(bound, called)
        client = socket.socket(family)
        client.connect(called or server.getsockname())
        client.sendall(b"\0own")
        print(server.accept()[0].recv(9).decode()[1:], end=" ")
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", 0))
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"udp", udp.getsockname())
    print(udp.recv(9).decode(), end=" ")
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        print(pool.map(abs, [-1]))
