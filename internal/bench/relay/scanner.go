package relay

import "encoding/binary"

const readyForQuery = 'Z'

// A scanner follows a server's messages, however the stream is cut. Each is a
// type byte, then a 32-bit length that counts itself and the body.
type scanner struct {
	header [5]byte
	filled int // bytes of the header seen
	skip   int // bytes of the body still to come
}

// countReady counts the ReadyForQuery messages in the stream's next bytes.
func (s *scanner) countReady(data []byte) (count int64) {
	for len(data) > 0 {
		skipped := min(s.skip, len(data))
		copied := copy(s.header[s.filled:], data[skipped:])
		s.skip, s.filled, data = s.skip-skipped, s.filled+copied, data[skipped+copied:]
		if s.filled == len(s.header) {
			s.filled, s.skip = 0, max(0, int(binary.BigEndian.Uint32(s.header[1:]))-4)
			if s.header[0] == readyForQuery {
				count++
			}
		}
	}
	return count
}
