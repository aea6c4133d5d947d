package recorder

import (
	"bytes"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	smallRequest  = "GET / HTTP/1.1\r\nHost: shop\r\n\r\n"
	smallResponse = "HTTP/1.1 204 No Content\r\n\r\n"
)

func storedEnd(recordings catalog.Catalog) time.Time {
	rec := must(recordings.Open(catalog.Latest))
	defer rec.Close()
	return rec.Summary.Ended
}

func TestRelayStoresWhenItStopped(t *testing.T) {
	r, client, service := connect(t)
	client.send(service, smallRequest)
	service.send(client, smallResponse)
	before := time.Now().Truncate(time.Microsecond)
	r.finish()
	if ended := storedEnd(r.recordings); ended.Before(before) || ended.After(time.Now()) {
		t.Errorf("it ended at %v, and was stopped just after %v", ended, before)
	}
}

func TestCaptureEndsWithItsLastPacket(t *testing.T) {
	var c packettest.Capture
	conn := c.Dial("10.0.0.1:999", "10.0.0.2:80", 1, 1)
	conn.Exchange(smallRequest, smallResponse)
	conn.Close(proto.Client)
	last := &c.Packets[len(c.Packets)-1]
	last.Time = last.Time.Add(time.Minute).Truncate(time.Microsecond)

	target := Target{Catalog: catalog.Catalog{Dir: t.TempDir()}}
	file := packettest.Medium{Link: packet.Ethernet}.Pcap(c.Packets, 1<<16)
	must(Import(t.Context(), target, "capture", bytes.NewReader(file), func(int64) {}))
	if ended := storedEnd(target.Catalog); !ended.Equal(last.Time) {
		t.Errorf("it ended at %v, want %v", ended, last.Time)
	}
}
