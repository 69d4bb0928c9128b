import pytest

from pipeline import HistoshiftError
from pipeline.config import load_config, parse_settings


def test_paper_has_the_papers_weights_and_source_only_differs_in_them_alone():
    paper, baseline = load_config("paper"), load_config("source-only")
    assert paper.losses.weights == {
        "ce": 1,
        "cdan": 1,
        "im": 0.05,
        "mcc": 1.4,
        "mmd": 0.54,
        "plmmd": 0.54,
    }
    assert baseline.losses.weights == {"ce": 1}
    assert baseline.model_copy(update={"losses": paper.losses}) == paper


def test_a_users_file(tmp_path):
    text = "\ufeffextends: paper\r\ntrain:\r\n  learning_rate: 1e-4\r\n"
    text += "encoder: {weights: w.pth, size: null}\r\n"
    (tmp_path / "mine.yaml").write_bytes(
        f"{text}classes:\r\n  map: {{01: no, TUM: 1.0}}\r\n".encode()
    )
    config = load_config(
        tmp_path / "mine.yaml", parse_settings(["network.stages=[2, 3]", "views.flip=false"])
    )
    assert (config.train.learning_rate, config.train.epochs) == (1e-4, 20)
    assert (config.encoder.weights, config.encoder.size) == (str(tmp_path / "w.pth"), None)
    assert config.classes.map == {"01": "no", "TUM": "1.0"}
    assert (config.network.stages, config.views.flip) == ((2, 3), False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("indent", "gap"), [(" ", "\t"), ("\t", "\t"), ("\xa0 ", " ")])
def test_tabs_and_pasted_indents_are_spaces(tmp_path, indent, gap, encoding):
    text = "train:_\n>epochs:_3_# few\n>\n  # note\nclasses:\n>map:\n>>a_b:\xa0#1:_'c_d'_\n"
    (tmp_path / "mine.yaml").write_text(text.replace(">", indent).replace("_", gap), encoding)
    config = load_config(tmp_path / "mine.yaml")
    assert (config.train.epochs, config.classes.map) == (3, {f"a{gap}b:\xa0#1": f"c{gap}d"})


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_pasted_space_after_a_key_is_a_space(tmp_path, end):
    text = "train:_\n_ epochs:_3\nclasses:\n__map:_\n____a-b (c):__d_e\n____f:_g: 'h:_i'\n"
    (tmp_path / "mine.yaml").write_text(text.replace("_", "\xa0"), "utf-8", newline=end)
    config = load_config(tmp_path / "mine.yaml")
    assert config.train.epochs == 3
    assert config.classes.map == {"a-b (c)": "d\xa0e", "f:\xa0g": "h:\xa0i"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {epochs: 3}\x1b", r"control character U\+001B"),
        ("train: {epoch: 3}", "unknown key 'train.epoch'. Did you mean 'train.epochs'"),
        ("trian: {epochs: 3}", "unknown key 'trian'. Did you mean 'train'"),
        ("train: {epochs: 0}", "train.epochs cannot be '0'"),
        ("train: {learning_rate: nan}", "train.learning_rate cannot be"),
        ("train: 3", "must hold"),
        ("train: {seed: 1}\ntrain: {seed: 2}", "line 2: 'train' is given twice"),
        ("train: [", "not valid YAML"),
        ("classes:\n\tmap:\n\t\ta: b\n  c: d", "both tabs and spaces"),
        ("extends: papr", "Did you mean 'paper'"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: null", "lacks stain"),
        ("- a", "not a config"),
    ],
)
def test_a_bad_file(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(HistoshiftError, match=message):
        load_config(tmp_path / "mine.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_class_map_in_its_own_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/m.yaml").write_text("NO: é\r\n01: 1.0\r\nBACK:\r\n", encoding=encoding)
    (tmp_path / "a.yaml").write_text("classes:\r\n  map: maps\\m.yaml\r\n", encoding=encoding)
    assert load_config(tmp_path / "a.yaml").classes.map == {"NO": "é", "01": "1.0", "BACK": None}


def test_names_ignore_case_and_an_empty_file_is_no_config(tmp_path):
    assert load_config("DANN") == load_config("dann")
    (tmp_path / "a.yaml").touch()
    with pytest.raises(HistoshiftError, match="is not a config"):
        load_config(tmp_path / "a.yaml")


@pytest.mark.parametrize("text", ["", "# to do", "- TUM", "TUM,tumour"])
def test_a_file_that_is_no_class_map_is_named(tmp_path, text):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(HistoshiftError, match=r"m\.yaml is not a class map"):
        load_config(settings={"classes.map": tmp_path / "m.yaml"})
