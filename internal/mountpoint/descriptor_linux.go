package mountpoint

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Guards are the mount options without which modes are not enforced, and setuid
// and device files take effect. Only whoever mounts can set them.
var Guards = []string{"default_permissions", "nosuid", "nodev"}

// CheckDescriptor reports why fd is not a FUSE connection that waits for its first daemon.
func CheckDescriptor(fd int) error {
	unusable := func(why string) error {
		return fmt.Errorf("%w on %s%d: %s: the parent must open %s, mount it and pass it on", ErrUnusable, descriptorPrefix, fd, why, device)
	}
	const miscMajor, fuseMinor = 10, 229
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return unusable("the descriptor is not open")
	}
	if st.Mode&unix.S_IFMT != unix.S_IFCHR || st.Rdev != unix.Mkdev(miscMajor, fuseMinor) {
		return unusable("the descriptor is not a FUSE device")
	}
	if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); flags&unix.O_ACCMODE != unix.O_RDWR {
		return unusable("the descriptor is not open for both reading and writing")
	}
	// Mounting queues the kernel's greeting, which is sent only once.
	state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	_, err := unix.Poll(state, 0)
	switch {
	case err != nil:
		return fmt.Errorf("poll descriptor %d: %w", fd, err)
	case state[0].Revents&unix.POLLERR != 0:
		return unusable("the descriptor is not mounted")
	case state[0].Revents&unix.POLLIN == 0:
		return unusable("an earlier daemon has served this descriptor, and each needs a new one")
	}
	unix.CloseOnExec(fd)
	return nil
}

// MissingGuards returns the Guards that a mount of fd lacks. Nothing is known if
// the kernel does not name fd's connection, or our mount table does not hold it.
func MissingGuards(fd int) (missing []string, known bool) {
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
	_, rest, _ := strings.Cut(string(info), "fuse_connection:")
	var minor int // the major number of a FUSE mount is 0
	if _, err := fmt.Sscan(rest, &minor); err != nil {
		return nil, false
	}
	entries, _ := mountinfo.GetMounts(func(entry *mountinfo.Info) (skip, stop bool) {
		return entry.Major != 0 || entry.Minor != minor, false
	})
	for _, guard := range Guards {
		if slices.ContainsFunc(entries, func(entry *mountinfo.Info) bool {
			return !slices.Contains(strings.Split(entry.Options+","+entry.VFSOptions, ","), guard)
		}) {
			missing = append(missing, guard)
		}
	}
	return missing, len(entries) > 0
}
