package daemon

import (
	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// notifySocket is the variable that names systemd's socket. No child is given it.
const notifySocket = "NOTIFY_SOCKET"

// tellSystemd does nothing outside a unit. A notice that is lost shows as the
// unit's timeout, and is no reason to give up a mount.
func tellSystemd(state string) { _, _ = systemd.SdNotify(false, state) }

const (
	unitReady    = systemd.SdNotifyReady
	unitStopping = systemd.SdNotifyStopping
)
