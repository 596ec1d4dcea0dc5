// Calls the echo sample through kcp-go, following docs/kcp.md and docs/wire.md. Usage: kcp_client HOST:PORT
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash/fnv"
	"io"
	"log"
	mathrand "math/rand"
	"net"
	"os"
	"sync/atomic"
	"time"

	kcp "github.com/xtaci/kcp-go"
)

// Datagram types.
const (
	knock, cookie, connect, accept            = 1, 2, 3, 4
	stream, unreliable, challenge, proof, end = 17, 18, 19, 20, 21
	ended                                     = 22
)

// Frame kinds.
const hello, welcome, message, request, response, ping, pong, closing = 1, 2, 3, 4, 5, 8, 9, 10

var le = binary.LittleEndian

func require(holds bool, failure string) {
	if !holds {
		log.Fatal("FAILED: ", failure)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal("FAILED: ", err)
	}
	return value
}

func join(parts ...[]byte) []byte { return bytes.Join(parts, nil) }
func u32(value uint32) []byte     { return le.AppendUint32(nil, value) }

// layer is the connection layer. To kcp-go it is a socket that carries bare segments.
type layer struct {
	net.PacketConn
	server   net.Addr
	id, key  []byte
	loss     float64       // Of STREAM datagrams, each way.
	segments atomic.Uint32 // How many PUSH segments have left.
	controls chan byte     // The ENDs and ENDEDs that came, verified.
	socket   atomic.Pointer[net.UDPConn]
}

func dial(address string, loss float64) *layer {
	l := &layer{server: must(net.ResolveUDPAddr("udp", address)), loss: loss, controls: make(chan byte, 64)}
	l.rebind()
	l.PacketConn = l.socket.Load()
	nonce := make([]byte, 8)
	must(rand.Read(nonce))
	got := l.ask(join([]byte{knock}, nonce, []byte{1, 0}, make([]byte, 53)), join([]byte{cookie}, nonce))
	l.id, l.key = got[9:17], got[21:37]
	l.ask(join([]byte{connect}, l.id, nonce, got[17:37]), join([]byte{accept}, l.id))
	return l
}

func (l *layer) ask(question, answerPrefix []byte) []byte {
	socket, buffer := l.socket.Load(), make([]byte, 1500)
	defer socket.SetReadDeadline(time.Time{})
	for {
		must(socket.Write(question))
		socket.SetReadDeadline(time.Now().Add(250 * time.Millisecond))
		if size, err := socket.Read(buffer); err == nil && bytes.HasPrefix(buffer[:size], answerPrefix) {
			return buffer[:size]
		}
	}
}

// rebind moves to another source port.
func (l *layer) rebind() {
	if old := l.socket.Swap(must(net.DialUDP("udp", nil, l.server.(*net.UDPAddr)))); old != nil {
		old.Close()
	}
}

// send loses a datagram that meets a rebind.
func (l *layer) send(kind byte, body []byte) { l.socket.Load().Write(join([]byte{kind}, l.id, body)) }

func (l *layer) signed(kind, role byte, value []byte) []byte {
	mac := hmac.New(sha256.New, l.key)
	mac.Write(join([]byte{kind, role}, value))
	return join(value, mac.Sum(nil)[:16])
}

func (l *layer) WriteTo(segments []byte, _ net.Addr) (int, error) {
	for rest := segments; len(rest) > 0; rest = rest[24+le.Uint32(rest[20:]):] {
		if sn := le.Uint32(rest[12:]); rest[4] == 81 && sn >= l.segments.Load() {
			l.segments.Store(sn + 1)
		}
	}
	if mathrand.Float64() >= l.loss {
		l.send(stream, segments)
	}
	return len(segments), nil
}

func (l *layer) ReadFrom(into []byte) (int, net.Addr, error) {
	buffer := make([]byte, 2000)
	for {
		socket := l.socket.Load()
		size, err := socket.Read(buffer)
		if err != nil && socket == l.socket.Load() {
			return 0, nil, err
		}
		if size < 9 || !bytes.Equal(buffer[1:9], l.id) {
			continue
		}
		require(size <= 1200, "a datagram is over 1,200 bytes")
		switch kind, body := buffer[0], buffer[9:size]; kind {
		case stream:
			if mathrand.Float64() >= l.loss {
				return copy(into, body), l.server, nil
			}
		case challenge:
			l.send(proof, l.signed(proof, 0, body[:8]))
		case end, ended:
			require(hmac.Equal(body, l.signed(kind, 1, body[:8])), "the server's tag is wrong")
			if kind == end {
				l.send(ended, l.signed(ended, 0, body[:8]))
			}
			l.controls <- kind
		}
	}
}

func frame(kind byte, parts ...[]byte) []byte {
	rest := join(parts...)
	return join(u32(uint32(kind)<<24|uint32(len(rest))), rest)
}

func echoType(name string) []byte {
	hash := fnv.New32a()
	hash.Write([]byte("samples.echo." + name))
	return u32(hash.Sum32())
}

// payload is a protobuf message whose field 1 holds the data.
func payload(data []byte) []byte {
	return join(binary.AppendUvarint([]byte{0x0a}, uint64(len(data))), data)
}

// next returns what follows the head of the next frame, which must be of that kind.
func next(session io.ReadWriter, kind byte) []byte {
	head := make([]byte, 4)
	must(io.ReadFull(session, head))
	rest := make([]byte, le.Uint32(head)&0xffffff)
	must(io.ReadFull(session, rest))
	if head[3] == ping {
		must(session.Write(frame(pong, rest)))
		return next(session, kind)
	}
	require(head[3] == kind, "a frame is of the wrong kind")
	return rest
}

func echo(session io.ReadWriter, size int) {
	data := make([]byte, size)
	must(rand.Read(data))
	must(session.Write(frame(request, echoType("Echo"), u32(1), payload(data))))
	require(bytes.Equal(next(session, response), join(echoType("EchoReply"), u32(1), payload(data))), "an echo differs")
}

func converse(address string, loss float64, tune func(*kcp.UDPSession)) {
	l := dial(address, loss)
	session := must(kcp.NewConn3(le.Uint32(l.id), l.server, nil, 0, 0, l))
	defer session.Close()
	tune(session)
	must(session.Write(frame(hello, []byte{8, 1})))
	next(session, welcome)
	for _, size := range []int{1, 1200, 70_000, 500_000} {
		echo(session, size)
	}
	l.rebind()
	echo(session, 5000)

	must(session.Write(frame(request, echoType("Join"), u32(2), []byte{8, 7})))
	next(session, response)
	for _, number := range []uint64{2, 1, 2, 3} {
		say := frame(message, echoType("Say"), payload([]byte{byte(number)}))
		l.send(unreliable, join(le.AppendUint64(nil, number), say))
	}
	for _, number := range []byte{2, 3} {
		require(bytes.Equal(next(session, message), join(echoType("Said"), payload([]byte{number}))), "the newest lost")
	}

	l.send(end, l.signed(end, 0, le.AppendUint64(nil, uint64(l.segments.Load()))))
	require(<-l.controls == ended, "END was not acknowledged")
	require(!bytes.HasPrefix(next(session, closing), []byte{8}), "the end of the stream was not clean")
	require(<-l.controls == end, "the server did not end its stream")
}

func main() {
	time.AfterFunc(50*time.Second, func() { log.Fatal("FAILED: out of time") })
	converse(os.Args[1], 0, func(*kcp.UDPSession) {})
	converse(os.Args[1], 0.1, func(session *kcp.UDPSession) {
		session.SetMtu(1191)
		session.SetNoDelay(1, 10, 2, 1)
		session.SetWindowSize(128, 128)
		session.SetStreamMode(true)
	})
}
