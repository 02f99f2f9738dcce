package session

import (
	"hash/crc32"
	"sync/atomic"

	"github.com/fsmount/fsmount/store"
)

// sightings remembers some of the namespaces that were mounted when last seen. It is only ever a guess.
type sightings [256]atomic.Pointer[store.Head]

func (s *sightings) slot(name string) *atomic.Pointer[store.Head] {
	return &s[crc32.ChecksumIEEE([]byte(name))%uint32(len(s))]
}

func (s *sightings) last(name string) *store.Head {
	if head := s.slot(name).Load(); head != nil && head.Name == name {
		return head
	}
	return nil
}

func (s *sightings) note(head store.Head) {
	if !head.Lease.Holder.IsZero() && head.Lease.Kind == store.Exclusive {
		s.slot(head.Name).Store(new(head))
	} else if seen := s.last(head.Name); seen != nil {
		s.slot(head.Name).CompareAndSwap(seen, nil)
	}
}
