openapi: 3.1.0
info:
  title: fsmount
  version: "1"
  description: |
    Files, quotas and history of fsmount's namespaces, as `fsmount serve` offers them. http.md is the guide.

    Each call is atomic, and a change is in the database when its reply comes. The first write
    creates a namespace. A query parameter that is unknown, or repeated where it is no array, is refused.
    `x-access` is the least access that a token needs. Text is UTF-8.
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
paths:
  /v1/token:
    get:
      operationId: getToken
      x-access: read
      description: What the token grants. It asks nothing of the database.
      responses:
        "200":
          description: The grant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Grant"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces:
    get:
      operationId: listNamespaces
      x-access: read
      description: The namespaces within the token's scope, as last committed.
      parameters:
        - {name: prefix, in: query, schema: {type: string}, description: "Only this name and those under it, by whole segments."}
      responses:
        "200":
          description: By name.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Namespace"}}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/files/{path}:
    parameters:
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/filePath"
    get:
      operationId: readFile
      x-access: read
      description: One version of a file, even while it is replaced. Symbolic links are followed.
      parameters:
        - $ref: "#/components/parameters/at"
        - {name: lines, in: query, schema: {type: string}, description: "Only lines START:END, from 1, each ending in LF. Either may be left out. Not with Range."}
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200": {$ref: "#/components/responses/Content"}
        "206": {$ref: "#/components/responses/Content"}
        "304":
          description: If-None-Match names the present version.
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "412": {$ref: "#/components/responses/Error"}
        "416": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
    head:
      operationId: headFile
      x-access: read
      description: The headers of readFile.
      parameters:
        - $ref: "#/components/parameters/at"
        - {name: lines, in: query, schema: {type: string}, description: "Only lines START:END, from 1, each ending in LF. Either may be left out. Not with Range."}
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200": {$ref: "#/components/responses/Content"}
        "206": {$ref: "#/components/responses/Content"}
        "304":
          description: If-None-Match names the present version.
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "412": {$ref: "#/components/responses/Error"}
        "416": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
    put:
      operationId: writeFile
      x-access: write
      description: |
        Make the file hold the body, making its folders. A body that is cut off changes nothing.
        `If-Match: "7"` requires that version (412 version_conflict).
        `If-None-Match: *` requires that nothing is there (412 exists).
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
      requestBody: {content: {application/octet-stream: {schema: {type: string}}}}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "408": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "412": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        "507": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeFile
      x-access: write
      description: Remove a file or a link. A folder is 409 is_folder, unless recursive is set.
      parameters:
        - {name: recursive, in: query, schema: {type: boolean}, description: "Remove a folder with all that it holds."}
        - {name: missingOk, in: query, schema: {type: boolean}, description: "Answer removed = false in place of 404."}
        - $ref: "#/components/parameters/If-Match"
      responses:
        "200":
          description: Whether something was removed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Removed"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "412": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/append:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: append
      x-access: write
      description: Add the body to the end of a file, making it and its folders if need be.
      parameters:
        - $ref: "#/components/parameters/path"
        - {name: line, in: query, schema: {type: boolean}, description: "Add a missing final LF."}
      requestBody: {content: {application/octet-stream: {schema: {type: string}}}}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "408": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        "507": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/append-records:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: appendRecords
      x-access: write
      description: |
        Agno's append. Add each line of the body that is not empty, on a line of its own.
        If none is left, nothing is written or made. A file that is then missing has size 0, a null version and no mtime.
      parameters:
        - $ref: "#/components/parameters/path"
        - {name: unique, in: query, schema: {type: boolean}, description: "Leave out repeats, and lines that the file has."}
      requestBody: {content: {text/plain: {schema: {type: string}}}}
      responses:
        "200":
          description: The file, and how many lines were added.
          content: {application/json: {schema: {$ref: "#/components/schemas/Appended"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "408": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "413": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        "507": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/replace-lines:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: replaceLines
      x-access: write
      description: Replace lines start to end, inclusive, with the body. An empty body removes them.
      parameters:
        - $ref: "#/components/parameters/path"
        - {name: start, in: query, required: true, schema: {type: integer}, description: "The first line, from 1."}
        - {name: end, in: query, required: true, schema: {type: integer}, description: "The last line. One past the end is fine."}
        - $ref: "#/components/parameters/If-Match"
      requestBody: {content: {text/plain: {schema: {type: string}}}}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "408": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "412": {$ref: "#/components/responses/Error"}
        "413": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        "507": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/move:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: move
      x-access: write
      description: Move a file, link or folder, making the folders of its new path.
      parameters:
        - {name: from, in: query, required: true, schema: {type: string}, description: "The present path."}
        - {name: to, in: query, required: true, schema: {type: string}, description: "The new path."}
        - {name: overwrite, in: query, schema: {type: boolean}, description: "Replace what is there, in place of 409 exists."}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "507": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/mkdir:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: mkdir
      x-access: write
      description: Make a folder and those above it. It is fine if one is there.
      parameters:
        - $ref: "#/components/parameters/path"
      responses:
        "204":
          description: Done.
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "507": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/flush:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: flush
      x-access: read
      description: |
        Return once all that a live mount has acknowledged is in the database. Writes over HTTP need none.
        A namespace that does not exist has nothing to save.
      responses:
        "204":
          description: Done.
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/stat:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: stat
      x-access: read
      description: Describe a path.
      parameters:
        - $ref: "#/components/parameters/path"
        - {name: follow, in: query, schema: {type: boolean}, description: "Describe what a symbolic link at its end leads to."}
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: What is there.
          content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/exists:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: exists
      x-access: read
      description: Whether a path leads to anything. In a namespace that does not exist, none does.
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/Exists"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/list:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: list
      x-access: read
      description: What is in a folder, by name, each folder before what it holds. Anything else lists as itself.
      parameters:
        - $ref: "#/components/parameters/folder"
        - {name: recursive, in: query, schema: {type: boolean}, description: "At any depth."}
        - {name: filesOnly, in: query, schema: {type: boolean}, description: "Only regular files."}
        - $ref: "#/components/parameters/missingOk"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The entries.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/File"}}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/glob:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: glob
      x-access: read
      description: The regular files that match a pattern, in the order of list.
      parameters:
        - {name: pattern, in: query, required: true, schema: {type: string}, description: "Written as in .gitignore."}
        - $ref: "#/components/parameters/missingOk"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The files.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/File"}}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/search:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: search
      x-access: read
      description: Agno's search. Find literal text, whatever its case, in text files.
      parameters:
        - {name: query, in: query, required: true, schema: {type: string}, description: "A blank one finds nothing."}
        - $ref: "#/components/parameters/folder"
        - {name: limit, in: query, schema: {type: integer, default: 10}, description: "The most files. Under 1 finds nothing."}
        - $ref: "#/components/parameters/missingOk"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The first files in path order.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Match"}}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/contains:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: contains
      x-access: read
      description: Agno's contains. Which of up to 200 records are whole lines of some text file.
      parameters:
        - $ref: "#/components/parameters/folder"
        - $ref: "#/components/parameters/missingOk"
        - $ref: "#/components/parameters/at"
      requestBody: {required: true, content: {application/json: {schema: {type: array, items: {type: string}, maxItems: 200}}}}
      responses:
        "200":
          description: The cleaned records, in the order given.
          content: {application/json: {schema: {$ref: "#/components/schemas/Presence"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "408": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "413": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/usage:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getUsage
      x-access: read
      description: What the namespace holds, and its limits. With missingOk, a new one holds nothing and has the default limits.
      parameters:
        - $ref: "#/components/parameters/missingOk"
      responses:
        "200":
          description: The usage.
          content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/limits:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: getLimits
      x-access: read
      description: The limits.
      responses:
        "200":
          description: The limits.
          content: {application/json: {schema: {$ref: "#/components/schemas/Limits"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
    post:
      operationId: setLimits
      x-access: admin
      description: Set the limits that are given, of which there must be one. It creates the namespace.
      parameters:
        - {name: maxBytes, in: query, schema: {type: integer, minimum: 1}, description: "The total size."}
        - {name: maxFileBytes, in: query, schema: {type: integer, minimum: 1}, description: "The size of one file."}
        - {name: maxFiles, in: query, schema: {type: integer, minimum: 1}, description: "The number of files, and of folders."}
        - {name: historySeconds, in: query, schema: {type: integer, minimum: 0}, description: "How far back times reach. 0 keeps only snapshots."}
      responses:
        "200":
          description: The new limits.
          content: {application/json: {schema: {$ref: "#/components/schemas/Limits"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/drop:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: drop
      x-access: admin
      description: Delete the namespace with its history. One that a writer has mounted is 409 owned.
      parameters:
        - {name: force, in: query, schema: {type: boolean}, description: "Even while it is mounted."}
      responses:
        "200":
          description: What was dropped.
          content: {application/json: {schema: {$ref: "#/components/schemas/Dropped"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/snapshots:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: listSnapshots
      x-access: read
      description: The snapshots, oldest moment first.
      responses:
        "200":
          description: The snapshots.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
    post:
      operationId: snapshot
      x-access: write
      description: |
        Name the present, or the moment of at. A name in use is 409 exists.
        Past the most snapshots that the server allows without admin access, it is 403 too_many_snapshots.
        While other requests may be taking the last of them, it is 429 busy.
      parameters:
        - {name: snapshot, in: query, required: true, schema: {type: string}, description: "The snapshot's name."}
        - $ref: "#/components/parameters/at"
      responses:
        "204":
          description: Done.
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSnapshot
      x-access: admin
      description: Forget a snapshot.
      parameters:
        - {name: snapshot, in: query, required: true, schema: {type: string}, description: "The snapshot's name."}
      responses:
        "204":
          description: Done.
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/fork:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: fork
      x-access: write
      description: Make an independent namespace with the same files and limits. A name in use is 409 exists.
      parameters:
        - {name: to, in: query, required: true, schema: {type: string}, description: "The new namespace, which must be within the token's scope."}
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The new namespace.
          content: {application/json: {schema: {$ref: "#/components/schemas/Forked"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/diff:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: diff
      x-access: read
      description: What changed between two moments.
      parameters:
        - {name: from, in: query, required: true, schema: {type: string}, description: "The earlier REF."}
        - {name: to, in: query, schema: {type: string}, description: "The later REF. Left out, the present."}
      responses:
        "200":
          description: By path.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Difference"}}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/patch:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: patch
      x-access: read
      description: The same as a patch for `git apply`.
      parameters:
        - {name: from, in: query, required: true, schema: {type: string}, description: "The earlier REF."}
        - {name: to, in: query, schema: {type: string}, description: "The later REF. Left out, the present."}
      responses:
        "200":
          description: The patch.
          content: {text/plain: {schema: {type: string}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/log:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: log
      x-access: read
      description: The retained moments, newest first.
      parameters:
        - {name: path, in: query, schema: {type: string}, description: "Only those that changed this, or anything under it."}
        - {name: limit, in: query, schema: {type: integer, default: 100, minimum: 0}, description: "The most moments. 0 is all."}
      responses:
        "200":
          description: The moments.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LogEntry"}}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/restore:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: restore
      x-access: write
      description: Put everything, or some paths, back as they were, as a new change within the quota.
      parameters:
        - {name: ref, in: query, required: true, schema: {type: string}, description: "The REF to go back to."}
        - {name: path, in: query, schema: {type: array, items: {type: string}}, description: "Repeated for each path. Left out, everything."}
      responses:
        "200":
          description: The REF that undoes it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Restored"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        "507": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/purge:
    parameters:
      - $ref: "#/components/parameters/name"
    post:
      operationId: purge
      x-access: admin
      description: Erase paths from the present, the history and every snapshot.
      parameters:
        - {name: path, in: query, required: true, schema: {type: array, items: {type: string}}, description: "Repeated for each path."}
      responses:
        "200":
          description: What else went, and what could not.
          content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/watch:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: watch
      x-access: read
      description: |
        Changes as they are committed, as server-sent events. Each has an `id`, which is the cursor to resume from.
        `event: ready` comes first, with data `{"cursor": N}`. `event: change` has a Change as its data.
        `event: failure` has an Error, has no id, and is the last: token_expired, gone, namespace_not_found,
        or unavailable (as at a shutdown: connect again). A comment line comes every 15 seconds.
      parameters:
        - {name: since, in: query, schema: {type: integer, minimum: 0}, description: "Start after this cursor. 0 first reports all that exists. Left out, from now."}
        - {name: Last-Event-ID, in: header, schema: {type: string}, description: "A cursor, which overrides since."}
      responses:
        "200":
          description: The events.
          content: {text/event-stream: {schema: {type: string}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "410": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /v1/namespaces/{name}/archive:
    parameters:
      - $ref: "#/components/parameters/name"
    get:
      operationId: archive
      x-access: read
      description: One moment of the whole namespace, as an archive.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [tar, tar.gz, zip], default: tar}, description: "The kind of archive."}
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The archive.
          content: {application/octet-stream: {schema: {type: string}}}
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /mcp:
    post:
      operationId: mcp
      x-access: read
      description: |
        The Model Context Protocol over streamable HTTP, without sessions, on the token's namespace.
        A prefix token is 403. A token with read access gets only the tools that change nothing.
        Mistakes in the protocol are answered in its own way, and not with an Error.
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200":
          description: A JSON-RPC reply.
          content: {application/json: {schema: {type: object}}}
        "202":
          description: A notification was accepted.
        "400": {$ref: "#/components/responses/Error"}
        "401": {$ref: "#/components/responses/Error"}
        "403": {$ref: "#/components/responses/Error"}
        "408": {$ref: "#/components/responses/Error"}
        "413": {$ref: "#/components/responses/Error"}
        "429": {$ref: "#/components/responses/Error"}
        5XX: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      operationId: healthz
      x-access: none
      security: []
      description: Liveness.
      responses:
        "200":
          description: The process answers.
          content: {text/plain: {schema: {type: string}}}
  /readyz:
    get:
      operationId: readyz
      x-access: none
      security: []
      description: Readiness.
      responses:
        "200":
          description: The database answers.
          content: {text/plain: {schema: {type: string}}}
        "503":
          description: It does not, or the server is stopping.
          content: {text/plain: {schema: {type: string}}}
  /metrics:
    get:
      operationId: metrics
      x-access: none
      security: []
      description: Prometheus metrics. None holds a name, a path or a token.
      responses:
        "200":
          description: The metrics.
          content: {text/plain: {schema: {type: string}}}
  /openapi.yaml:
    get:
      operationId: openapi
      x-access: none
      security: []
      description: This file.
      responses:
        "200":
          description: This file.
          content: {application/yaml: {schema: {type: string}}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, bearerFormat: JWT}
  parameters:
    name: {name: name, in: path, required: true, schema: {type: string}, description: "The namespace, escaped as one segment. It is never a template."}
    filePath:
      name: path
      in: path
      required: true
      schema: {type: string}
      description: |
        The file's path. Its slashes may be escaped or not. HTTP clients resolve `..` before they send a URL, so
        a program should put a slash before a path that it was given, and escape the whole as one segment.
    path: {name: path, in: query, required: true, schema: {type: string}, description: "A path from the namespace's root."}
    folder: {name: path, in: query, schema: {type: string}, description: "A folder, or one file. Left out, the root."}
    at: {name: at, in: query, schema: {type: string}, description: "A REF: a snapshot's name, a time, 10m for ten minutes ago, or an @number. Left out, the present."}
    missingOk: {name: missingOk, in: query, schema: {type: boolean}, description: "Treat a namespace or folder that does not exist as empty, in place of 404."}
    Range: {name: Range, in: header, schema: {type: string}, description: "One range of bytes. With several, the whole file is sent."}
    If-Range: {name: If-Range, in: header, schema: {type: string}, description: "The ETag that Range is meant for."}
    If-Match: {name: If-Match, in: header, schema: {type: string}, description: "Versions in double quotes, or * for any."}
    If-None-Match: {name: If-None-Match, in: header, schema: {type: string}, description: "Versions in double quotes, or * for any. A write takes only *."}
  headers:
    ETag: {schema: {type: string}, description: "The version, in double quotes. A dir: database has none."}
  responses:
    Content:
      description: The bytes, always as application/octet-stream and as an attachment.
      headers: {ETag: {$ref: "#/components/headers/ETag"}}
      content: {application/octet-stream: {schema: {type: string}}}
    Written:
      description: The file as this call left it.
      headers: {ETag: {$ref: "#/components/headers/ETag"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}
    Error:
      description: A refusal or a failure.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      additionalProperties: false
      required: [code, message]
      properties:
        code:
          type: string
          description: Stable. Beside each is its status, but exists is 412 under If-None-Match.
          enum:
            - bad_request # 400
            - bad_name # 400
            - bad_path # 400
            - bad_ref # 400
            - bad_range # 400
            - bad_pattern # 400
            - bad_record # 400
            - unauthorized # 401
            - token_expired # 401
            - forbidden # 403
            - too_many_snapshots # 403
            - not_found # 404
            - namespace_not_found # 404
            - no_route # 404
            - bad_method # 405
            - timeout # 408
            - exists # 409
            - is_folder # 409
            - not_folder # 409
            - not_empty # 409
            - not_regular # 409
            - moved_away # 409
            - owned # 409
            - workspace_lost # 409
            - gone # 410
            - version_conflict # 412
            - too_large # 413
            - unsatisfiable # 416
            - busy # 429
            - internal # 500
            - unsupported # 501
            - unavailable # 503
            - quota_exceeded # 507
        message: {type: string, description: "For people. It may change."}
        path: {type: string, description: "The path concerned. A not_found without one is about a REF or a snapshot."}
        limit: {type: string, enum: [max-bytes, max-file-bytes, max-files], description: "With quota_exceeded: which limit."}
        need: {type: integer, description: "With quota_exceeded: what the change would have reached, at least."}
        max: {type: integer, description: "With quota_exceeded: the limit's value."}
        expected: {type: integer, description: "With version_conflict."}
        actual: {type: integer, description: "With version_conflict. 0 if the file does not exist."}
    Grant:
      type: object
      additionalProperties: false
      required: [access, expires]
      properties:
        namespace: {type: string, description: "Normalised. A grant has this or prefix."}
        prefix: {type: string}
        access: {type: string, enum: [read, write, admin]}
        expires: {type: string, format: date-time}
    File:
      type: object
      additionalProperties: false
      required: [path, name, kind, size, mtime, mode, version]
      properties:
        path: {type: string, description: "With no leading slash."}
        escapedPath: {type: string, description: "Only for a path that is not UTF-8, which JSON cannot hold: its bytes, escaped for a URL."}
        name: {type: string, description: "Its last part."}
        kind: {type: string, enum: [file, dir, symlink, other]}
        size: {type: integer}
        mtime: {type: integer, description: "Milliseconds since 1970."}
        mode: {type: integer, description: "The permissions."}
        version: {type: [integer, "null"], description: "Changes with the content, and never repeats for a path. Null in a dir: database."}
        target: {type: string, description: "A symbolic link's."}
    Appended:
      type: object
      additionalProperties: false
      required: [path, size, version, records]
      properties:
        path: {type: string}
        size: {type: integer}
        version: {type: [integer, "null"]}
        records: {type: integer, description: "How many lines were added."}
        escapedPath: {type: string}
        name: {type: string}
        kind: {type: string, enum: [file, dir, symlink, other]}
        mtime: {type: integer}
        mode: {type: integer}
    Removed:
      type: object
      additionalProperties: false
      required: [removed]
      properties:
        removed: {type: boolean}
    Exists:
      type: object
      additionalProperties: false
      required: [exists]
      properties:
        exists: {type: boolean}
    Match:
      type: object
      additionalProperties: false
      required: [path, size, line, matches, snippet]
      properties:
        path: {type: string}
        size: {type: integer}
        line: {type: integer, description: "Of the first hit, from 1."}
        matches: {type: integer}
        snippet: {type: string}
    Presence:
      type: object
      additionalProperties: false
      required: [found, missing]
      properties:
        found: {type: array, items: {type: string}}
        missing: {type: array, items: {type: string}}
    Usage:
      type: object
      additionalProperties: false
      required: [bytes, files, dirs, maxBytes, maxFileBytes, maxFiles]
      properties:
        bytes: {type: integer}
        files: {type: integer}
        dirs: {type: integer}
        maxBytes: {type: integer}
        maxFileBytes: {type: integer}
        maxFiles: {type: integer}
    Limits:
      type: object
      additionalProperties: false
      required: [maxBytes, maxFileBytes, maxFiles, historySeconds]
      properties:
        maxBytes: {type: integer}
        maxFileBytes: {type: integer}
        maxFiles: {type: integer}
        historySeconds: {type: number}
    Namespace:
      type: object
      additionalProperties: false
      required: [name, bytes, files, dirs, maxBytes, maxFileBytes, maxFiles, changed, owner, unclean]
      properties:
        name: {type: string}
        bytes: {type: integer}
        files: {type: integer}
        dirs: {type: integer}
        maxBytes: {type: integer}
        maxFileBytes: {type: integer}
        maxFiles: {type: integer}
        changed: {type: string, format: date-time}
        owner: {type: string, description: "The mount that has it, or empty."}
        unclean: {type: boolean, description: "The last owner was killed or cut off."}
    Dropped:
      type: object
      additionalProperties: false
      required: [name, forks, otherForks]
      properties:
        name: {type: string}
        forks: {type: array, items: {type: string}, description: "Namespaces within the token's scope that may still hold the content."}
        otherForks: {type: integer, description: "How many more are outside it."}
    Purged:
      type: object
      additionalProperties: false
      required: [links, forks, otherForks]
      properties:
        links: {type: array, items: {type: string}, description: "Hard links that went too."}
        forks: {type: array, items: {type: string}, description: "Namespaces within the token's scope that may still hold the content."}
        otherForks: {type: integer, description: "How many more are outside it."}
    Snapshot:
      type: object
      additionalProperties: false
      required: [name, time, bytes, files]
      properties:
        name: {type: string}
        time: {type: string, format: date-time}
        bytes: {type: integer}
        files: {type: integer}
    Forked:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {type: string}
    Restored:
      type: object
      additionalProperties: false
      required: [undo]
      properties:
        undo: {type: string}
    Difference:
      type: object
      additionalProperties: false
      required: [change, path, kind]
      properties:
        change: {type: string, enum: [added, changed, removed, renamed]}
        path: {type: string}
        from: {type: string, description: "The earlier path of what was renamed."}
        kind: {type: string, enum: [file, dir, symlink, other]}
    LogEntry:
      type: object
      additionalProperties: false
      required: [ref, time, writer, label, snapshots, changes]
      properties:
        ref: {type: string}
        time: {type: string, format: date-time}
        writer: {type: string}
        label: {type: string}
        snapshots: {type: array, items: {type: string}}
        changes: {type: array, items: {$ref: "#/components/schemas/Difference"}}
        previous: {type: string, description: "The REF of the retained moment before."}
        forgotten: {type: integer, description: "How many moments in between are gone."}
    Change:
      type: object
      additionalProperties: false
      required: [cursor, op, path, kind, size, version]
      properties:
        cursor: {type: integer}
        op: {type: string, enum: [added, changed, removed]}
        path: {type: string}
        kind: {type: string, enum: [file, dir, symlink, other]}
        size: {type: integer}
        version: {type: integer}
