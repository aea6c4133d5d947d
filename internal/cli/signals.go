package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal returns a context that ends when the process is asked to stop. After that, Ctrl-C or
// SIGTERM ends the process at once.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return ctx, stop
	}
	// A terminal that closes sends SIGHUP twice, through the kernel and through the shell, so the signal
	// stays caught. The reader of our output may have gone too, and SIGPIPE must not interrupt the shutdown.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		<-hangUps
		signal.Notify(hangUps, syscall.SIGPIPE)
		stop()
	}()
	return ctx, stop
}
