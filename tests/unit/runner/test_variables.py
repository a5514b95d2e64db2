import pytest

from trimtab.config.watch import Finalizer
from trimtab.model.objects import GVK
from trimtab.model.shapes import shape_of
from trimtab.run.snake_case import convert_keys, snake_case
from trimtab.run.variables import extra_vars, hints, needs_shape

WHOLE = "_my_bars_example_com_site"
CONVERSIONS = """
    serviceAccountName=service_account_name clusterIP=cluster_ip sizeK8sBuckets=size_k8s_buckets
    already_snake=already_snake egressIPs=egress_ips s3Bucket=s3_bucket storage-class=storage_class
    imageURLs=image_urls oauth2Proxy=oauth2_proxy ThisIsCaps=_this_is_caps HTTPProxy=http_proxy
    sha256=sha256 JSONData=_json_data enableHTTPS=enable_http_s x509v3=x_509_v3 aB=ab URL=__url
    MY_ENV_VAR=_my_env_var enableIPv6=enable_ip_v6 v1Beta2=v1_beta2 tlsCACert=tls_ca_cert
    my_URL=my__url podCIDRs=pod_cid_rs xAxis=x_axis SKIP_TLS=_sk_ip__tls k8sAPI=k8s_api
    app.kubernetes.io/name=app.kubernetes.io/name =
"""


def site(spec, **rest):
    return {"metadata": {"name": "blog", "namespace": "web"}, "spec": spec, **rest}


def text(value):
    return {"__ansible_unsafe": value}


@pytest.mark.parametrize("pair", CONVERSIONS.split())
def test_keys_convert_as_roles_expect(pair):
    key, expected = pair.split("=")
    assert snake_case(key) == expected


def test_colliding_keys_have_one_winner_whatever_their_order():
    assert (
        convert_keys({"a_bc": 1, "a-bc": 2}) == convert_keys({"a-bc": 2, "a_bc": 1}) == {"a_bc": 1}
    )


def test_layers_of_variables(watch_with):
    finalizer = Finalizer("a/b", None, {"state": "absent"})
    watch = watch_with(mark_unsafe=False, vars={"state": "up", "Size": 1}, finalizer=finalizer)
    spec = {"podSpec": {"extraEnv": [{"valueFrom": "keepMe"}, "asIs"]}, "state": "loses"}
    values = extra_vars(watch, site(spec), finalizing=False).values
    assert values == {
        "pod_spec": {"extra_env": [{"value_from": "keepMe"}, "asIs"]},
        "ansible_operator_meta": {"name": "blog", "namespace": "web"},
        WHOLE: site(spec),
        f"{WHOLE}_spec": spec,
        "state": "up",
        "Size": 1,
    }
    assert extra_vars(watch, site(spec), finalizing=True).values == values | {"state": "absent"}


@pytest.mark.parametrize("spec", [None, "words", []])
def test_a_spec_that_is_no_mapping_is_empty(watch_with, spec):
    assert extra_vars(watch_with(), site(spec), finalizing=False).values[f"{WHOLE}_spec"] == {}


def test_text_is_marked_but_the_watchs_own_vars_are_not(watch_with):
    variables = extra_vars(
        watch_with(vars={"v": "{{ 1 }}"}), site({"myList": ["{{ x }}", 1]}), finalizing=False
    )
    assert variables.values["my_list"] == [text("{{ x }}"), 1]
    assert variables.values[WHOLE]["spec"] == {"myList": [text("{{ x }}"), 1]}
    assert variables.values["v"] == "{{ 1 }}"
    assert "spec.myList.0" in hints(variables)[0]
    assert "markUnsafe: false" in hints(variables)[0]


def test_status_is_text_even_when_the_spec_is_not(watch_with):
    obj = site({"a": "{{ x }}"}, status={"m": "{{ y }}"})
    variables = extra_vars(watch_with(mark_unsafe=False), obj, finalizing=False)
    assert (variables.values["a"], hints(variables)) == ("{{ x }}", [])
    assert variables.values[WHOLE]["status"] == {"m": text("{{ y }}")}
    assert obj["status"] == {"m": "{{ y }}"}


@pytest.mark.parametrize("mark_unsafe", [True, False])
@pytest.mark.parametrize(
    "key", ["ansible_connection", "ansiblePythonInterpreter", "inventory-file"]
)
def test_a_spec_cannot_set_ansibles_own_variables(watch_with, key, mark_unsafe):
    variables = extra_vars(watch_with(mark_unsafe=mark_unsafe), site({key: 1}), finalizing=False)
    assert snake_case(key) not in variables.values
    assert variables.values[f"{WHOLE}_spec"] == {key: 1}
    assert f"spec.{key}" in hints(variables)[0]


def test_below_the_top_level_keys_that_are_plainly_data_keep_their_spelling():
    data = {"LOG_LEVEL": 1, "S3_URL": 1, "example.com/some-Tier": 1, "myApp.ini": 1, "a/bC": 1}
    spec = {"LOG_LEVEL": 1, "my.Key": 1, "podEnv": [data | {"DEBUG": 1, "My_Key": 1, "aField": 1}]}
    assert convert_keys(spec) == {
        "_log_level": 1,
        "my._key": 1,
        "pod_env": [data | {"_debug": 1, "_my_key": 1, "a_field": 1}],
    }


def test_the_schema_tells_maps_from_fields(watch_with):
    node = {"$ref": "#/components/schemas/Node"}
    fields = {
        "byName": {
            "additionalProperties": {"properties": {"byZone": {"additionalProperties": {}}}}
        },
        "mixed": {"properties": {"aField": {}}, "additionalProperties": True},
        "closed": {"additionalProperties": False},
        "subNodes": {"items": {"allOf": [node], "default": {}}},
    }
    kind = {"group": "my-bars.example.com", "version": "v1", "kind": "Site"}
    root = {"x-kubernetes-group-version-kind": [kind], "properties": {"spec": node}}
    schemas = {"Site": root, "Node": {"properties": fields, "additionalProperties": True}}
    document = {"components": {"schemas": schemas}}
    assert shape_of(GVK("my-bars.example.com", "v2", "Site"), document) is None

    inner = {
        "byName": {"myApp": {"byZone": {"eu-west": 1}, "maxSize": 1}},
        "mixed": {"aField": 1, "anEntry": 1},
        "closed": {"aField": 1},
    }
    obj, shape = site({"subNodes": [inner], "topLevel": 1}), shape_of(GVK(**kind), document)
    values = extra_vars(watch_with(mark_unsafe=False), obj, finalizing=False, shape=shape).values
    assert values["top_level"] == 1
    assert values["sub_nodes"] == [
        {
            "by_name": {"myApp": {"by_zone": {"eu-west": 1}, "max_size": 1}},
            "mixed": {"a_field": 1, "anEntry": 1},
            "closed": {"a_field": 1},
        }
    ]


def test_the_schema_is_needed_only_where_it_could_change_a_key(watch_with):
    doubtful = site({"a": [{"b": {"logLevel": 1}}]})
    assert needs_shape(watch_with(), doubtful)
    assert not needs_shape(watch_with(snake_case_parameters=False), doubtful)
    assert not needs_shape(watch_with(), site({"topLevel": {"LOG_LEVEL": 1, "size": 1}}))


def test_a_failure_names_lost_keys_even_if_no_log_hides_the_tasks_message(watch_with):
    spec = {"environment": "live", "ansibleImageTag": "v2", "ansibleOperatorMeta": {"name": "x"}}
    variables = extra_vars(watch_with(mark_unsafe=False), site(spec), finalizing=False)
    assert variables.withheld == ("environment",)
    assert "spec.environment" in hints(variables)[0]
    assert variables.values["ansible_operator_meta"] == {"name": "blog", "namespace": "web"}
