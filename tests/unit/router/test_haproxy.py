"""What HAProxy would refuse, whose Routes a router serves, and what its log says."""

import re

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._router.haproxy import log, shards
from ansible_collections.trimtab.k8s.plugins.module_utils._router.model import Site
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.router import OLD_IMAGE, set_variable, workload


def warnings(**options):
    built = workload(**options)
    return built.router.program.check(built)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ROUTER_CIPHERS", "TLS_AES_128_GCM_SHA256", "belong in ROUTER_CIPHERSUITES"),
        ("ROUTER_CIPHERS", "TLS_AES_128_CCM_SHA256", "selects no cipher"),
        ("ROUTER_CIPHERS", "ECDHE-RSA-AES128-GCM-SHA265", "selects no cipher"),
        ("ROUTER_CIPHERS", "ECDHE-RSA-AES128-CCM-SHA265:DES-CBC3-SAH", "selects no cipher"),
        ("ROUTER_CIPHERS", "RC4-MD6", "selects no cipher"),
        ("ROUTER_METRICS_TLS_MIN_VERSION", "TLSv1.2", "not one of .*VersionTLS12"),
        ("ROUTER_CIPHERS", "Modern", "selects no cipher"),
        ("ROUTER_CIPHERS", "HIGH:!HIGH:!RC4", "selects no cipher"),
        ("ROUTER_CIPHERS", "AES128-SHA AES256-SHA", "white space"),
        ("ROUTER_CIPHERSUITES", "AES128-SHA", "selects no suite"),
        ("SSL_MIN_VERSION", "TLS1.2", "not one of .*TLSv1.2"),
        ("SSL_MAX_VERSION", "TLSv1.1", "leave no version"),
        ("ROUTER_DEFAULT_CLIENT_TIMEOUT", "1m30s", "not a duration"),
        ("ROUTER_DEFAULT_TUNNEL_TIMEOUT", "25d", "24 days"),
        ("RELOAD_INTERVAL", 5, "Give units"),
        ("RELOAD_INTERVAL", "500ms", "shorter than 1s"),
        ("ROUTER_BUF_SIZE", "32k", "whole number"),
        ("ROUTER_MAX_CONNECTIONS", "20,000", "or auto"),
        ("ROUTER_THREADS", 0, "from 1 to 64"),
    ],
)
def test_a_bad_value_is_refused_by_name_wherever_it_was_set(name, value, message):
    for options in ({"env": {name: value}}, {"edits": [set_variable(name, value)]}):
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            warnings(**options)


@pytest.mark.parametrize(
    "env",
    [
        {"ROUTER_CIPHERS": "modern", "SSL_MIN_VERSION": "TLSv1.3", "RELOAD_INTERVAL": "1m30s"},
        {"ROUTER_CIPHERS": "ECDHE+AESGCM:!aNULL\n", "ROUTER_MAX_CONNECTIONS": "auto"},
        {"ROUTER_CIPHERS": "DES-CBC3-SHA", "ROUTER_HARD_STOP_AFTER": "30d"},
        {"ROUTER_CIPHERS": "TLS_AES_128_GCM_SHA256:AES128-SHA", "ROUTER_INSPECT_DELAY": 5000},
        {"ROUTER_CIPHERS": "DHE-RSA-AES128-GCM-SHA256:DHE-RSA-CHACHA20-POLY1305:EDH+AESGCM"},
        {"ROUTER_THREADS": "$(CPUS)", "ROUTER_BUF_SIZE": ""},
    ],
)
def test_good_values_pass(env):
    assert warnings(env=env) == []


def test_an_old_image_may_have_ciphers_that_openssl_3_lacks():
    assert warnings(image=OLD_IMAGE, env={"ROUTER_CIPHERS": "ECDHE-RSA-RC4-SHA:RC4-MD5"}) == []


def test_what_works_but_not_as_it_seems_gets_a_warning():
    (typo,) = warnings(env={"ROUTER_CIPHERS": "AES128-SHA:AES256-SHA265"})
    assert "pass over AES256-SHA265" in typo
    assert "password in clear" in warnings(image="r:v3.6.126")[0]
    assert "only names a generated certificate" in warnings(image="r:4.10", domain="a.test")[0]
    assert "ROUTER_DOMAIN" not in workload(image=OLD_IMAGE, domain="a.test").env
    assert workload(image="r:4.11", domain="a.test").env["ROUTER_DOMAIN"] == "a.test"


@pytest.mark.parametrize(
    ("public", "internal", "ways"),
    [
        ({}, {"route_labels": "a=in"}, 'route_labels: "a!=in".*route_labels: "\\*"'),
        ({}, {"route_labels": "!a"}, 'route_labels: "a"'),
        ({}, {"namespace_labels": "a in (x,y)"}, r'namespace_labels: "a notin \(x,y\)"'),
        ({}, {"edits": [set_variable("ROUTE_LABELS", "a=in")]}, "a!=in"),
        ({"env": {"ROUTE_LABELS": ""}}, {"route_labels": "a=in"}, "a!=in"),
        ({"namespace_labels": "env=prod"}, {"route_labels": "a=in"}, "has no route_labels"),
        ({"route_labels": "a!=in"}, {"namespace_labels": "b"}, "has no namespace_labels"),
        ({}, {}, None),
        ({}, {"route_labels": "*"}, None),
        ({"route_labels": "*"}, {"route_labels": "a=in", "namespace_labels": "b"}, None),
        ({"route_labels": "a!=in"}, {"route_labels": "a=in"}, None),
        ({"route_labels": "a=out"}, {"namespace_labels": "b"}, None),
        ({"namespace_labels": "b=1"}, {"namespace_labels": "b=2", "route_labels": "a"}, None),
    ],
)
def test_an_omission_may_not_publish_another_routers_routes(public, internal, ways):
    own, other, said = workload(name="public", **public), workload(name="internal", **internal), []

    def check(router, live=None, listed=(), running=()):
        shards.check_omissions(router, Site(None, live, listed, running, said.append))

    if not ways:
        check(own, listed=[other])
        return
    for router, site in [
        (own, {"listed": [other]}),
        (own, {"running": [other.deployment]}),
        (other, {"running": [own.deployment]}),
    ]:
        with pytest.raises(InputError, match=ways):
            check(router, **site)
    check(own, live=own.deployment, running=[other.deployment])  # It was there before this run.
    assert re.search(ways, said[0])


def test_a_strangers_router_that_only_excludes_stops_no_one():
    other, said = workload(namespace="theirs", route_labels="a!=in"), []
    shards.check_omissions(workload(), Site(None, None, [], [other.deployment], said.append))
    assert len(said) == 1


# As openshift-router and HAProxy 2.6 print them.
RELOADED = 'I1230 router.go:701] "msg"="router reloaded" "logger"="template" "mode"="embedded"\n'
FAILED = """\
E1230 limiter.go:165] "Unhandled Error" err=<
\terror reloading router: exit status 1
\t[NOTICE]   (14) : haproxy version is 2.6.12
\t[ALERT]    (14) : config : {}
\t[ALERT]    (14) : config : Fatal errors found in configuration.
 >
"""
AT = "parsing [/var/lib/haproxy/conf/haproxy.config:10] : "
ENV = {"ROUTER_CIPHERS": "RC4-MD6", "ROUTER_ERRORFILE_503": "/nope", "ROUTER_LOG_FACILITY": "loca1"}


@pytest.mark.parametrize(
    ("alert", "setting"),
    [
        ("Proxy 'fe_sni': unable to set SSL cipher list to 'RC4-MD6' for bind", "ROUTER_CIPHERS"),
        (AT + "errorfile : error opening file '/nope'.", "ROUTER_ERRORFILE_503"),
        (AT + "log : unknown log facility 'loca1'", "ROUTER_LOG_FACILITY"),
        (
            AT + "'bind unix@/var/lib/haproxy/run/haproxy-sni.sock' in section 'frontend' : unable "
            "to load SSL certificate into SSL Context '/var/lib/haproxy/router/certs/default.pem'.",
            "certificate",
        ),
        (
            AT + "error detected in backend 'be_http:shop:web' while parsing 'http-request "
            "set-header' rule : failed to parse sample expression <foo]>",
            "the Route shop/web",
        ),
        (AT + "'nbthread' value must be between 1 and 64 (was 5000)", ""),  # It is not set.
        (AT + "unknown keyword 'router' in 'global' section", ""),
    ],
)
def test_a_failed_reload_is_traced_to_its_setting_and_ends_with_a_good_one(alert, setting):
    container, failed = workload(env=ENV).container, FAILED.format(alert)
    found = log.complaint(RELOADED + failed, container)
    assert (found.line.endswith(alert), found.setting) == (True, setting)
    assert log.complaint(failed + RELOADED, container) is None
