"""Which certificate authorities a provider's connection trusts: the system's, and those that agents are given."""

import logging
import os
import ssl

log = logging.getLogger(__name__)
VARIABLES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")  # OpenSSL reads SSL_CERT_FILE and SSL_CERT_DIR by itself


def tls_context() -> ssl.SSLContext | None:
    """Return the system's authorities with those of `VARIABLES` added. None if none of them is set."""
    if not (files := {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}):
        return None
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the agents accept a company's authority that is not strict
    for name, file in files.items():
        try:
            context.load_verify_locations(file)
        except OSError as problem:
            log.warning("%s is ignored (%s). Point it at a file of certificates in PEM form.", name, problem)
    return context
