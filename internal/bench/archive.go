//go:build linux

package main

// archiveWorkloads compare importing a tar with unpacking it through a mount, each on an empty database.
var archiveWorkloads = []workload{
	{name: "tar-through-mount", ours: true, input: "tree", run: untar, check: checkTree},
	{
		name: "tar-import", ours: true, input: "tree", run: `fsmount import new "$IN/tree.tar" --preset dev`,
		check: `fsmount run new -- ` + checkTree,
	},
	{name: "tar-import-mounted", ours: true, input: "tree", run: `fsmount import bench "$IN/tree.tar"`, check: checkTree},
}
