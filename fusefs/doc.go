// Package fusefs presents a session as a directory, on Linux. It turns each FUSE
// request into one call of the tree, and each error into an errno.
//
// The kernel caches names, attributes, listings and content for as long as it
// likes, and is told when another writer changes them. It sends no OPEN, FLUSH or
// RELEASE, so a file is in use until FORGET. Its node ids are the inode numbers,
// which are never reused. In a mount of many namespaces, their high bits say which.
package fusefs
