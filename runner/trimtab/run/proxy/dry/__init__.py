"""The proxy's dry mode, for `trimtab plan`: an API that remembers writes which were never made.

The rest of the proxy works as in any run, on a `DryClient`. `server.py` is its one way to the API
server, and lets only reads and dry runs pass. Their results go into the overlay, which later reads
see. The server cannot build on a dry run, so a second write to an object is merged here, and the
server is then asked to judge the outcome.
"""
