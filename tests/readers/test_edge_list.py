import gzip
import itertools

import networkx as nx
import numpy as np
import pytest

from qtensor_compress.readers import FileError, read_problem

CLEAN = "0 1 1.5\n1 2 -2\n2 3 0.25\n0 3 4\n"
WEIGHTS = {(0, 1): 1.5, (1, 2): -2, (2, 3): 0.25, (0, 3): 4}
CSV = CLEAN.replace(" ", ",")


def edges(path, format=None, **options):
    problem = read_problem(path, format, **options).problem
    return {tuple(problem.labels[q] for q in qubits): -2 * c for c, qubits in problem.terms}


SAVED_FORMS = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": ("# café\n" + CLEAN).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "code fence": f"```text\n{CLEAN}```\n",
    "vertex count": "4\n" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(" ", "\t"),
    "tabs and spaces": CLEAN.replace("1 ", "1\t").replace("3 ", "3  \t"),
    "typographic": CLEAN.replace("-", "\u2212").replace(" ", "\xa0"),
    "commas": CSV,
    "commas and spaces": CLEAN.replace(" ", ", "),
    "decimal commas": CLEAN.replace(".", ","),
    "semicolons": CLEAN.replace(" ", ";").replace(".", ","),
    "declared separator": "sep=;\n" + CLEAN.replace(" ", ";"),
    "quoted": '"0","1","1,5"\n"1","2","-2"\n"2","3","0,25"\n"0","3","4"\n',
    "header": "source,target,weight\n" + CSV,
    "unknown header": "links rechts weight\n" + CLEAN,
    "title": "My graph, second try\n\n" + CLEAN,
    "title and header": "Results 2024,,\n,,\nu,v,w\n" + CSV + ",,\n",
    "header repeated": "u v w\n" + CLEAN.replace("2 3", "u v w\n2 3"),
    "margin": "".join(f",{line},\n" for line in CSV.split()),
    "comments": "# a\n% b\n\n" + CLEAN.replace("-2", "-2  # heavy\n\n// c"),
    "index column": ",from,to,weight\n" + "".join(f"{i},{line}\n" for i, line in enumerate(CSV.split())),
    "numbered header": ",0,1,2\n" + "".join(f"{i},{line}\n" for i, line in enumerate(CSV.split())),
    "other order": "Weight,Type,Target,Source\n"
    + "".join(f"{w},Undirected,{v},{u}\n" for (u, v), w in WEIGHTS.items()),
    "other order in a comment": "# weight source target\n\n"
    + "".join(f"{w} {u} {v}\n" for (u, v), w in WEIGHTS.items()),
    "index in a comment": '% a\n"# id","u","v","w"\n' + "".join(f"{i},{line}\n" for i, line in enumerate(CSV.split())),
    "usual order in a comment": "# u v w\n" + CLEAN,
    **{f"comment {text}": f"# {text}\n{CLEAN}" for text in ("my first graph", "source -> target", "u v (weight)")},
    "both directions": CLEAN + "".join(f"{v} {u} {w}\n" for (u, v), w in WEIGHTS.items()),
    "python tuples": "".join(f"{(*ends, w)},\n" for ends, w in WEIGHTS.items()),
    "dictionaries": "".join(f"{u} {v} { {'c': '1 #f0', 'weight': np.float64(w)} }\n" for (u, v), w in WEIGHTS.items()),
    "savetxt": "".join(f"{u:.18e} {v:.18e} {w:.18e}\n" for (u, v), w in WEIGHTS.items()),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_result(file, form):
    assert edges(file(SAVED_FORMS[form])) == WEIGHTS


@pytest.mark.parametrize("delimiter", [" ", "\t", ";"])
def test_networkx_edge_lists_are_read(tmp_path, delimiter):
    graph = nx.grid_2d_graph(2, 3)
    graph.edges[(0, 0), (0, 1)].update(weight=2.5, colour="a, b; c")
    nx.write_edgelist(graph, tmp_path / "grid", delimiter=delimiter)
    assert list(edges(tmp_path / "grid").values()) == [w for *_, w in graph.edges(data="weight", default=1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u v\nv w\nw u\n", [("u", "v"), ("v", "w"), ("u", "w")]),
        ("source target\na b\n", [("a", "b")]),
        ("source a\na target\n", [("source", "a"), ("a", "target")]),
        ("v1 v2\nv3 v4\nv2 v3\n", [("v1", "v2"), ("v3", "v4"), ("v2", "v3")]),
        ("New York,Los Angeles\nLos Angeles,C#\n", [("New York", "Los Angeles"), ("Los Angeles", "C#")]),
        ("c p 1\ne c 1\np e 1\n", [("c", "p"), ("c", "e"), ("p", "e")]),
        ("left right\n7 8\n8 9\n", [(7, 8), (8, 9)]),
        ("a b 1\nc d 1\n", [("a", "b"), ("c", "d")]),
        ("a b\n", [("a", "b")]),
        ("0 1\n0 2\n", [(0, 1), (0, 2)]),
        ("0,1\n1,2\n2,0\n", [(0, 1), (1, 2), (0, 2)]),
        ("0 1 2\n3 4 0.5\n", [(0, 1), (3, 4)]),
    ],
)
def test_first_row_is_an_edge_or_a_header_by_what_follows(file, text, expected):
    assert list(edges(file(text))) == expected


@pytest.mark.parametrize(
    "text", ["0;1;1.234,5\n1;2;2.000\n", '0,1,"1,234.5"\n1,2,"2,000"\n', "0;1;1 234,5\n1;2;2 000\n"]
)
def test_thousands_are_read_where_a_cell_shows_their_mark(file, text):
    assert edges(file(text)) == {(0, 1): 1234.5, (1, 2): 2000}


def test_numbered_vertices_are_sorted_and_names_keep_their_order(file):
    assert read_problem(file("10 2\n2 9\n")).problem.labels == (2, 9, 10)
    assert read_problem(file("z b\nb a\n")).problem.labels == ("z", "b", "a")


def test_what_was_assumed_is_noted(file):
    notes = " ".join(read_problem(file("a title of mine\nu,v,w\n0,1,2\n1,0,2\n1,1,3\n"), "edges").notes)
    assert all(word in notes for word in ("title", "counts once", "itself"))
    assert "comment on line 1 is taken as a header" in read_problem(file("# id from to\n7 0 1\n8 1 2\n")).notes[0]
    assert not read_problem(file("# from to\n0 1\n1 2\n")).notes


@pytest.mark.parametrize("text", ["source,target,time,weight\n0,1,2.5,3\n", "source,target,type\n0,1,Undirected\n"])
def test_other_unused_columns_get_no_note(file, text):
    assert not read_problem(file(text)).notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 2\n1 2 1\n1 0 3\n", "line 3: .* weight 3, but had 2 on line 1"),
        ("0 1 2\n1 2\n2 3 1\n", "line 2: .* no weight"),
        ("0,1,2\n,2,1\n2,3,1\n", "line 2: .* two vertices"),
        ("0 1 2\n1 2 nan\n", "line 2: .* finite"),
        ("0 1 1e999\n", "line 1: .* finite"),
        ("0 1 x\n1 2 3\n", "line 1: .* 'x'"),
        ("0 1 1,234\n", "line 1: .* ambiguous"),
        ("0;1;1.234\n1;2;0,5\n", "line 2: .* decimal mark"),
        (",1\n1,2\n2,3\n", "line 1: .* two vertices"),
        ("0,1\n#REF!,2\n2,3\n", "line 2"),
        ("0,1\n1,2\n2,3 4\n", "line 3"),
        ("Person Friend\nAda Bo\nBo Cy\n", "line 1: .* heading or an edge"),
        ("Graph 1\n1 2\n2 3\n", "line 1: .* heading or an edge"),
        ("0 1\n1 2\n2 O\n2 3\n", "line 3"),
        ("a b\nb c\nTotal 2\n", "line 3"),
        ("day,u,v,w\nMon,1,2,5\nTue,2,3,7\nTotal,3,5,12\n", "line 4"),
        ("u,v,w\n3,2,\n1,2,5\n2,3,7\n", "line 2: .* no weight"),
        ("1 -- 2\n2 -- 3\n", "not a vertex"),
        ("1 2\n01 3\n", "one vertex or two"),
        ("0 1 2 3\n1 2 3 4\n", "4 columns"),
        ("0 1 1\n1 0 1\n1 1 0\n", "adjacency matrix"),
        ("u,v,cost,length\n0,1,2,3\n", "--columns u,v,cost or --columns u,v "),
        ("0 1 {'weight': open('x')}\n", "line 1: .* dictionary"),
        ("0 1 {'weight': None}\n", "line 1: .* 'None'"),
        ("source,target\n", "no edges"),
        ("# nothing\n", "no edges"),
        (" \n", "empty"),
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
        ("A long title\nPerson Friend\nAda Bo\nBo Cy\n", "line 2: .* heading or an edge"),
        ("1 2 5\n2 3 6\n3 3 1\n", "line 3: .*--format qubo or --format ising or --format edges"),
        ("% bip unweighted\n1 1\n1 2\n", "bipartite"),
        (b"PK\x03\x04", "spreadsheet"),
        (b"\x93NUMPY\x01\x00", "not a text file"),
        ("graph [\n node [\n", "GML"),
        ("2\n0 h 0\n0 h 1\n", "is a circuit"),
    ],
)
def test_doubtful_files_are_refused_with_file_and_line(file, text, message):
    with pytest.raises(FileError, match=f"input.*{message}"):
        read_problem(file(text))


def test_format_settles_a_doubtful_first_row(file):
    assert len(edges(file("Person Friend\nAda Bo\nBo Cy\n"), "edges")) == 3
    with pytest.raises(ValueError, match="one of edges"):
        read_problem(file(CLEAN), "excel")


def test_messages_hold_no_control_characters(file):
    with pytest.raises(FileError) as refusal:
        read_problem(file("0 1 1\n1 2 \x1b[31m\n", name="a\x1bb"))
    assert str(refusal.value).isprintable()


def test_size_limit_covers_what_gzip_unpacks(file, monkeypatch):
    monkeypatch.setattr("qtensor_compress.readers.source.MAX_BYTES", 1000)
    with pytest.raises(FileError, match="limit"):
        read_problem(file(gzip.compress(b"0 1\n" * 1000)))


@pytest.mark.parametrize("text", ["0,1,5\n1,2,3\n2,4,1\n", "0,1\n1,2\n2,4\n", "source,target,weight\na,b,2\nb,c,3\n"])
def test_empty_columns_between_others_are_skipped(file, text):
    clean = edges(file(text))
    assert len(clean) > 1 and edges(file(text.replace(",", ",,"))) == clean
    assert "empty in every row" in read_problem(file(text.replace(",", ",,"))).notes[0]


@pytest.mark.parametrize("text", ["0,,1\n", "0,1,1\n1,,1\n2,3,1\n"])
def test_a_missing_end_is_no_empty_column(file, text):
    with pytest.raises(FileError, match="two vertices"):
        read_problem(file(text))


def test_an_edge_is_not_lost_as_a_comment(file):
    with pytest.raises(FileError, match=r"line 2: .* comment or an edge"):
        read_problem(file("source,target,weight\n#1,#2,1\nA,#2,5\nA,B,2\n"))
    assert len(edges(file("source,target,weight\n# one, two\nA,#2,5\nA,B,2\n"))) == 2


PATH, HEAVY = {(1, 2): 1, (2, 3): 1}, {(1, 2): 5, (2, 3): 7}


@pytest.mark.parametrize(
    ("text", "doubt", "choices"),
    [
        ("source,target,time\n1,2,5\n2,3,7\n", "'time'", {"source,target": PATH, "source,target,time": HEAVY}),
        ("a,b,cost\n1,2,5\n2,3,7\n", "does not say", {"a,b": PATH, "A,B,Cost": HEAVY, "1,2,3": HEAVY}),
        ("# u v year\n1 2 5\n2 3 7\n", "'year'", {"u,v": PATH, "1,2,year": HEAVY}),
        ("% caller callee time_ms\n% made today\n1 2 5\n2 3 7\n", "comment", {"caller,callee": PATH, "1,2": PATH}),
        ("# columns: cost u v\n5 1 2\n7 2 3\n", "comment", {"u,v,cost": HEAVY}),
        ("1 2 1700000000\n2 3 1700000060\n", "times", {"1,2": PATH}),
        ("0.5 1 2\n1.5 2 3\n", "'0.5'", {"2,3,1": {(1, 2): 0.5, (2, 3): 1.5}}),
        ("My list\n9 1 2 5\n9 2 3 7\n", "4 columns", {"2,3,4": HEAVY, "3,2": PATH}),
        (",x,,1,2,5\n,y,,2,3,7\n", "4 columns", {"4,5,6": HEAVY}),
        ("u;v;w;weight\n1;2;1;5\n2;3;1;7\n", "Two columns", {"u,v,w": PATH, "u,v,weight": HEAVY}),
        ("1 2 {'cost': 5}\n2 3 {'cost': 7}\n", "'cost'", {"1,2": PATH, "1,2,cost": HEAVY}),
    ],
)
def test_columns_decide_what_a_file_leaves_open(file, text, doubt, choices):
    with pytest.raises(FileError, match=f"{doubt}.*--columns.*columns="):
        read_problem(file(text))
    for columns, expected in choices.items():
        assert edges(file(text), columns=columns) == expected
        assert edges(file(text), columns=[int(c) if c.isdigit() else c for c in columns.split(",")]) == expected


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("0 1 5\n1 2 7\n", (0, 1), "position from 1"),
        ("0 1 5\n1 2 7\n", "1", "two vertices"),
        ("0 1 5\n1 2 7\n", "1,1", "two vertices"),
        ("0 1 5\n1 2 7\n", {1, 2}, "two vertices"),
        ("0 1 5\n1 2 7\n", "1,2,4", "Column 4 holds nothing"),
        ("a b c\n1 2 7\n", "a,b,d", "No column is named 'd' in 'a b c'"),
        ("a b c\n1 2 7\n", "a,1", "one column twice"),
        ("a b b\n1 2 7\n", "a,b", "Two columns are named 'b'"),
        ("1 2 5 9\n2 3 9\n3 4 5 9\n", "1,2,3", "line 2: .* 3 cells"),
        ("1 2 {'cost': 5}\n", "1,2,size", "No edge has the attribute 'size'"),
        ("3 1\n1 2 5\n", "1,2", "line of counts"),
        ("p edge 2 1\ne 1 2\n", "1,2", "does not apply to DIMACS"),
        ("[[1, [0]]]", "1,2", "does not apply to JSON"),
    ],
)
def test_columns_that_do_not_fit_are_refused(file, text, columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_problem(file(text), columns=columns)


@pytest.mark.parametrize("rows", [[(3, 4, 0.5), (4, 6, 2)], [(0, 2, 3), (1, 2, 4)], [(5, 6), (6, 7)], [("a", "b")]])
@pytest.mark.parametrize("separator", ",\t")
def test_the_header_of_unnamed_pandas_columns_is_no_edge(file, rows, separator):
    text = pytest.importorskip("pandas").DataFrame(rows).to_csv(index=False, sep=separator)
    for options in ({}, {"columns": (1, 2)}):
        with pytest.raises(FileError, match=r"line 1: .* pandas .*--format edges"):
            read_problem(file(text), **options)
    assert list(edges(file("#" + text), "edges")) == [row[:2] for row in rows]
    assert len(edges(file(text), "edges")) == len(rows) + 1


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("".join(f"{v} {(v - 1) % 5} {(v + 1) % 5}\n" for v in range(5)), "edges"),
        ("".join(f"{(v - 1) % 5} {(v + 1) % 5}\n" for v in range(5)), "edges"),
        ("5 5\n" + "".join(f"{(v - 1) % 5 + 1} {(v + 1) % 5 + 1}\n" for v in range(5)), "gset"),
    ],
)
def test_lists_of_neighbours_are_not_read_as_edges(file, text, format):
    with pytest.raises(FileError, match=f"neighbours.*--format {format}"):
        read_problem(file(text))
    assert len(edges(file(text), format)) == 5


@pytest.mark.parametrize("graph", [nx.cycle_graph(6), nx.path_graph(4), nx.petersen_graph(), nx.star_graph(2)])
def test_adjacency_lists_of_networkx_are_refused(file, graph):
    with pytest.raises(FileError):
        read_problem(file("\n".join(nx.generate_adjlist(graph))))


@pytest.mark.parametrize("text", ["1 2 5\n2 3 7\n2 1 5\n", "3 3\n1 2 5\n2 3 7\n1 2 5\n"])
def test_a_repeated_edge_counts_as_the_user_says(file, text):
    with pytest.raises(FileError, match=r"listed again.*--repeats once or --repeats sum"):
        read_problem(file(text))
    assert edges(file(text), repeats="once") == HEAVY
    assert edges(file(text), repeats="sum") == {(1, 2): 10, (2, 3): 7}
    with pytest.raises(ValueError, match="once or sum"):
        read_problem(file(text), repeats="twice")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_smallest_files_keep_their_labels(file, encoding):
    names = ["à", "É", "Zoë", "Œ", "€", "×", "½", "a", "A", "coding:cp1252"]
    names += [] if encoding == "cp1252" else ["北京", "Ж", "😀", "\uff21", "東\uff0c西"]
    for u, v in itertools.permutations(names, 2):
        assert edges(file(f"{u} {v}\n".encode(encoding))) == {(u, v): 1}
