// Package testnats gives a test real nats-server processes and clusters on
// loopback, and other processes that it can kill and freeze. It needs Unix.
package testnats
