package integration

import "testing"

func TestImportAndExportBesideAMount(t *testing.T) {
	onBoth(t, func(t *testing.T, db *database) {
		h := db.host()
		m := h.mount("ns", "--max-bytes", "3MB")
		m.write("mine", "not yet saved")
		h.shell(h.home, `mkdir -p src/d; cd src; seq 300000 >big; ln big twin; for i in {1..500}; do echo $i >d/$i; done; tar -czf ../src.tgz .`).exits(0)
		// The second fits only because it replaces the first.
		h.ok("import", "ns", h.home+"/src.tgz")
		h.shell(h.home, `echo new >src/d/1; tar -cf - -C src . | fsmount import ns -`).exits(0)
		m.expect("d/1", "new\n")
		m.write("late", "not yet saved")
		h.shell(h.home, `mkdir out; fsmount export ns - | tar -xf - -C out; diff -r out `+m.dir+`; rm out/mine out/late; diff -r src out`).exits(0)
	})
}
