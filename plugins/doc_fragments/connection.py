# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documents the connection options once, for every module that talks to a cluster."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The path of a kubeconfig file, or its content as a dictionary.
      - Without it the module uses E(KUBECONFIG), then C(~/.kube/config), then the pod's service
        account. Each means what it means to kubectl.
      - An empty value is an error, here and in every option that names a cluster or a user.
      - Defaults to E(K8S_AUTH_KUBECONFIG).
    type: raw
  context:
    description: The kubeconfig context to use. Defaults to E(K8S_AUTH_CONTEXT).
    type: str
  host:
    description:
      - The URL of the API server. Defaults to E(K8S_AUTH_HOST).
      - With a token, a password or a client certificate beside it, no kubeconfig is read. A
        kubeconfig's credentials are never sent to an C(http) host.
    type: str
  api_key:
    description: A bearer token. Defaults to E(K8S_AUTH_API_KEY).
    type: str
  username:
    description: A user name for HTTP basic authentication. Defaults to E(K8S_AUTH_USERNAME).
    type: str
  password:
    description: The password of O(username). Defaults to E(K8S_AUTH_PASSWORD).
    type: str
  validate_certs:
    description:
      - Whether to verify the API server's certificate, which is done unless the kubeconfig says
        otherwise.
      - Defaults to E(K8S_AUTH_VERIFY_SSL).
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description:
      - The CA certificates that vouch for the API server. Defaults to E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: A client certificate. Defaults to E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: The key of O(client_cert). Defaults to E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  proxy:
    description:
      - The URL of a proxy. Defaults to E(K8S_AUTH_PROXY), then to the kubeconfig's C(proxy-url),
        then to E(HTTPS_PROXY).
    type: str
  no_proxy:
    description:
      - Comma-separated hosts, domains and networks to reach without O(proxy). Defaults to
        E(K8S_AUTH_NO_PROXY).
    type: str
  proxy_headers:
    description:
      - Headers for O(proxy). Each defaults to a variable such as
        E(K8S_AUTH_PROXY_HEADERS_USER_AGENT).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the Proxy-Authorization header.
        type: str
      basic_auth:
        description: C(user:password) for the Authorization header.
        type: str
      user_agent:
        description: The User-Agent header.
        type: str
  persist_config:
    description:
      - Whether to save the tokens that the auth-provider C(oidc) renews in the kubeconfig file.
        Defaults to E(K8S_AUTH_PERSIST_CONFIG).
    type: bool
  impersonate_user:
    description: A user to act as. Defaults to E(K8S_AUTH_IMPERSONATE_USER).
    type: str
  impersonate_groups:
    description: Groups to act as. Defaults to E(K8S_AUTH_IMPERSONATE_GROUPS), separated by commas.
    type: list
    elements: str
requirements:
  - python >= 3.11
  - urllib3 >= 1.26
  - PyYAML
  - jsonschema, to check a custom resource's values before its CRD is installed
"""
