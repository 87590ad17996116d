package killtest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const clientPort = 4222

// A network passes IP packets between hosts, each of which has a TUN device. So it can lose or
// delay any of them in one direction, also on a kernel without netem.
type network struct {
	mu            sync.Mutex
	hosts         []*host
	devices       [256]*os.File
	flaws         []*flaw
	lastUsed      map[[2]byte]time.Time // when a host last sent to another's clientPort
	lost, delayed int
}

// A flaw is what happens to the packets from some hosts to others. Nil stands for all hosts.
type flaw struct {
	from, to []*host
	loss     float64
	delay    time.Duration
}

func among(hosts []*host, number byte) bool {
	return hosts == nil || slices.ContainsFunc(hosts, func(h *host) bool { return h.number == number })
}

// partition returns the flaws that part two sides.
func partition(side, other []*host) []*flaw {
	return []*flaw{{from: side, to: other, loss: 1}, {from: other, to: side, loss: 1}}
}

func (n *network) attach(h *host) error {
	name := fmt.Sprint("tun", h.number)
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	ip := func(args ...string) error { return command(append([]string{"ip"}, args...)...) }
	if h != testHost {
		err = errors.Join(err, ip("netns", "add", h.name), ip("link", "set", name, "netns", h.name))
		ip = func(args ...string) error { return command(append([]string{"ip", "-n", h.name}, args...)...) }
	}
	err = errors.Join(err, ip("link", "set", "lo", "up"), ip("address", "add", h.address()+"/24", "dev", name), ip("link", "set", name, "mtu", "65000", "up"))
	device := os.NewFile(uintptr(fd), name)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lastUsed == nil {
		n.lastUsed = map[[2]byte]time.Time{}
	}
	n.hosts, n.devices[h.number] = append(n.hosts, h), device
	go func() {
		for buffer := make([]byte, 1<<16); ; {
			size, err := device.Read(buffer)
			if err != nil {
				return
			}
			if size >= 24 && buffer[0] == 0x45 { // IPv4, with no options.
				n.pass(buffer[:size])
			}
		}
	}()
	return err
}

func (n *network) attached() []*host {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.hosts)
}

func (n *network) pass(packet []byte) {
	switch device, delay := n.route(packet); { // A packet that cannot be written is one more that is lost.
	case device == nil:
	case delay == 0:
		_, _ = device.Write(packet)
	default:
		packet = slices.Clone(packet)
		time.AfterFunc(delay, func() { _, _ = device.Write(packet) })
	}
}

// route returns where a packet goes and when, or no device if it is lost.
func (n *network) route(packet []byte) (device *os.File, delay time.Duration) {
	from, to, port := packet[15], packet[19], binary.BigEndian.Uint16(packet[22:])
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range n.flaws {
		if among(f.from, from) && among(f.to, to) {
			if delay += f.delay; rand.Float64() < f.loss {
				n.lost++
				return nil, 0
			}
		}
	}
	if delay > 0 {
		n.delayed++
	}
	if port == clientPort {
		n.lastUsed[[2]byte{from, to}] = time.Now()
	}
	return n.devices[to], delay
}

// spoil gives the network flaws, until mend is called.
func (n *network) spoil(flaws ...*flaw) (mend func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.flaws = append(n.flaws, flaws...)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.flaws = slices.DeleteFunc(n.flaws, func(f *flaw) bool { return slices.Contains(flaws, f) })
	}
}

// clientsOf returns the hosts that have used a server since a time.
func (n *network) clientsOf(server *host, since time.Time) []*host {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.hosts), func(h *host) bool { return n.lastUsed[[2]byte{h.number, server.number}].Before(since) })
}

func (n *network) counts() (lost, delayed int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lost, n.delayed
}
