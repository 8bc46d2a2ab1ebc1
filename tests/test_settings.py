import pytest

from limner.application import open_application
from limner.errors import UsageError
from limner.settings import Settings, load_settings


@pytest.fixture
def load(tmp_path):
    def load(text="", **variables):
        (tmp_path / "limner.toml").write_text(text, encoding="utf-8")
        return load_settings(variables, tmp_path / "limner.toml")

    return load


def test_variable_overrides_the_file_key_by_key(load):
    settings = load(
        '\ufeffLIMNER_DEVICE = "cpu"\r\n[plugins.object-category]\nthreshold = 0.1\nbatch_size = 2',
        LIMNER_PLUGINS__OBJECT_CATEGORY__THRESHOLD="0.9",
    )

    assert settings.device == "cpu"
    assert settings.plugins == {"object-category": {"threshold": "0.9", "batch_size": 2}}


def test_rate_can_be_set_for_each_host(load):
    from_text = load(LIMNER_HOST_RATE="2, A.test=10, b.test:8080=20")
    from_table = load('[host_rate]\ndefault = 2\n"a.test" = 10\n"b.test:8080" = 20')

    for settings in (from_text, from_table):
        assert [settings.get_host_rate(h) for h in ("a.test:443", "b.test:8080", "b.test:80")] == [
            10,
            20,
            2,
        ]
    assert load().get_host_rate("a.test:443") == 4


def test_variables_that_kubernetes_adds_are_not_settings(load):
    assert (
        load(LIMNER_PORT="tcp://x", LIMNER_WEB_SERVICE_HOST="x", LIMNER_PORT_80_TCP_ADDR="x")
        == load()
    )


@pytest.mark.parametrize(
    ("text", "variables", "message"),
    [
        ("host_rat = 4", {}, "Unknown setting host_rat in .*Did you mean host_rate"),
        ("", {"LIMNER_DATADIR": "x"}, "Unknown setting LIMNER_DATADIR. Did you mean data_dir"),
        ("", {"LIMNER_HOST_RATE": "fast"}, "host_rate.*valid number"),
        ("", {"LIMNER_HOST_RATE": "0,5"}, "with a point"),
        ("", {"LIMNER_PUBLIC_URL": "example.org"}, "public_url"),
        ("device = cpu", {}, "line 1"),
    ],
)
def test_error_names_the_invalid_setting(load, text, variables, message):
    with pytest.raises(UsageError, match=message):
        load(text, **variables)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": {}}, "Unknown plugin 'color' in the settings"),
        ({"colour": {"scor": 1}}, "scor: unknown key. Its settings are: .*score"),
        ({"colour": {"threshold": 5}}, "threshold.*less than or equal to 1"),
    ],
)
def test_error_names_the_invalid_plugin_setting(options, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        open_application(Settings(data_dir=tmp_path, plugins=options)).registry.select_plugins(
            ["colour"]
        )


def test_language_is_a_code_in_any_letter_case(load):
    assert [load(f'language = "{n}"').language for n in ("NL", "pt_BR")] == ["nl", "pt-BR"]
    with pytest.raises(UsageError, match="such as en"):
        load('language = "Dutch"')
