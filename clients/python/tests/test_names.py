import copy
import csv
import json
import traceback
from pathlib import Path
from urllib.parse import unquote

from support import SECRET, URL, Case, command, connect

from fsmount import AccessError, FileSystem, InvalidPathError, make_token

AGNO_CASES = Path(__file__).resolve().parents[3] / "namespace/testdata/namespaces.tsv"


class Templates(Case):
    def test_agnos_cases(self):
        with AGNO_CASES.open(encoding="utf-8") as table:
            rows = list(csv.reader(table, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
        for template, values, outcome, _ in rows:
            template, values = json.loads(template), json.loads(values)
            with self.subTest(template=template, values=values):
                if outcome == "refused_template":
                    self.refused(InvalidPathError, connect, template)
                elif outcome == "refused_value":
                    self.refused(InvalidPathError, connect(template).resolve, **values)
                elif outcome == "refused_unresolved":
                    self.refused(InvalidPathError, connect(template).resolve(**values).read, "a")
                else:
                    connect(template).resolve(**values).write("a", "")
        made = {namespace["name"] for namespace in json.loads(command("namespaces", "--json"))}
        wanted = {unquote(stored) for *_, outcome, stored in rows if outcome == "ok"}
        self.assertGreater(len(wanted), 5)
        self.assertEqual(wanted - {name.lower() for name in made}, set())

    def test_a_value_stays_in_its_segment(self):
        users = connect(self.name + "/{team_id}/{user_id}").resolve(team_id="t")
        for value in "/", "/a", "a/", ".", "a\\b", "a\n", "\ud800", 7, b"a":
            self.refused(InvalidPathError, users.resolve, user_id=value)
        self.refused(InvalidPathError, users.resolve(user_id=None).list)
        values = ["a", "%61", "%2e%2e", "a%2fb", "a?b", "a#b", "a b", "a+b"]
        for value in values:
            users.resolve(user_id=value).write("who", value, overwrite=False)
        self.assertEqual([users.resolve(user_id=value).read("who") for value in values], values)
        self.assertEqual(users.resolve(user_id="A").resolve(user_id="a b").read("who"), "a")


class Tokens(Case):
    def test_a_token_of_the_command(self):
        token = command("token", self.name).decode()
        fs = copy.deepcopy(FileSystem(URL + "/", self.name, token=token))
        self.assertEqual(copy.deepcopy(fs).write("a", "").path, "a")
        self.assertEqual(self.refused(AccessError, FileSystem(URL, "other", token=token).read, "a").code, "forbidden")

    def test_claims(self):
        self.assertIsNone(connect(self.name, access="read").read("a"))
        self.refused(AccessError, connect(self.name, access="read").write, "a", "")
        self.assertEqual(self.refused(AccessError, connect(self.name, ttl=-600).read, "a").code, "token_expired")
        self.refused(ValueError, make_token, "short", self.name)
        for name in "", "/", "a/{user_id}":
            self.refused(InvalidPathError, make_token, SECRET, name, prefix=True)

    def test_no_token_is_shown(self):
        token = make_token("another secret" * 3, self.name)
        for given in token, token + "\nX: y", token + "é€":
            fs = FileSystem(URL, self.name, token=given)
            error = self.refused(AccessError, fs.read, "a")
            self.assertNotIn(token, "".join([repr(fs), repr(vars(fs)), *traceback.format_exception(error)]))
        self.assertNotIn(token, str(self.refused(ValueError, FileSystem, f"http://me:{token}@localhost", token="t")))
