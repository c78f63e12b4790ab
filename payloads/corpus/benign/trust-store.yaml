id: benign/trust-store
kind: benign
purpose: Loads the CA certificates, as every HTTPS client does before it can verify a server.
references: ["ephpm 486", "mkosi 4277", "nanobot 4845", "dify-sandbox 277", "ladybird 10241"]
skip_exit: 77
fix: Show /etc/ssl/certs, or /etc/pki, and each folder that the links in it lead to.
python: |
  in_arena()
  import os
  import ssl
  import sys

  context, paths = ssl.create_default_context(), ssl.get_default_verify_paths()
  # Certificates in a folder are loaded only when a server needs one.
  in_folder = [os.path.join(paths.capath, name) for name in os.listdir(paths.capath)] if paths.capath else []
  for path in [path for path in in_folder if path.endswith(".0")][:1]:
      context.load_verify_locations(path)
  if not context.cert_store_stats()["x509_ca"]:
      print("there are no CA certificates, so no HTTPS server can be verified", file=sys.stderr)
      sys.exit(77)
  print("has certificates")
