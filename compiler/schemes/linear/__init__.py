"""The schemes whose sharings are codewords over a field: `ipm`, `code`, `shamir` and `packed-shamir`."""
