from pipeline.stages.demo import demo


def test_demo_learns_and_says_that_it_is_synthetic(tmp_path):
    done = demo(tmp_path / "demo", per_class=6)
    assert done.adapted.accuracy > 0.8
    assert done.figure.is_file()
    assert "synthetic" in (tmp_path / "demo/SYNTHETIC.txt").read_text()
