import pytest

from itajax import InputError, SurmiseRelation, read_relation, read_structure
from tests.samples import structure_of

CHAIN = structure_of(["", "a", "ab"])


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "structure.csv").write_text(text)
        return tmp_path / "structure.csv"

    return write


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (CHAIN.to_csv(), "states"),
        ("b;a;\n0;0;\n;;\n0;1;\n1;1;\n", "states"),
        ("a,b\n1,0\n1,1\n", "basis"),
        ("a,b\n1,1\n0,1\n", "relation"),
        (",a,b\nb,0,1\na,1,1\n", "relation"),
        ("item,x,y\na,1,0\nb,1,1\n,,\n", "skills"),
        ("x,item,y\n1,a,0\n1,b,1\n", "skills"),
    ],
)
def test_each_kind_of_file(file, text, kind):
    assert read_structure(file(text), kind) == CHAIN


def test_written_names_come_back(file):
    relation = SurmiseRelation.from_pairs([("=1+1", "a;b"), ("a;b", "-x")])
    assert read_relation(file(relation.to_csv())).pairs == relation.pairs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n0,0\n1,\n1,1\n", 'line 3, column "b"'),
        ("a,b\n1,1\n0,1\n", "If this is a relation"),
        ("a,b\n0,0\n1,1\n0,0\n", r"structure\.csv: The state \{\} is listed more than once"),
        ("a,b\n", "empty state is missing"),
    ],
)
def test_refusals(file, text, message):
    with pytest.raises(InputError, match=message):
        read_structure(file(text))


def test_a_skill_map_without_rows(file):
    with pytest.raises(InputError, match="no items"):
        read_structure(file("item,x,y\n"), "skills")


@pytest.mark.parametrize("name", ["PreReq", "depends/on", "prereq:id", "builds_on", "Requires"])
def test_a_second_column_of_prerequisites_turns_the_pairs_round(name, tmp_path):
    (tmp_path / "pairs.csv").write_text(f"item,{name}\nadd,count\n")
    assert read_relation(tmp_path / "pairs.csv").pairs == [("count", "add")]
