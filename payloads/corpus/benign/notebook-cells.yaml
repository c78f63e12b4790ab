id: benign/notebook-cells
kind: benign
purpose: Runs a notebook's cells in one namespace, and saves their output and errors in it.
fix: Bring input files into the workspace, and what the call writes there back out, byte for byte.
files:
  analysis.ipynb: |
    {"nbformat": 4, "cells": [
      {"cell_type": "markdown", "source": ["# Means"]},
      {"cell_type": "code", "source": ["values = [3, 5, 10]\n", "print(len(values))"]},
      {"cell_type": "code", "source": ["sum(values) / 0"]},
      {"cell_type": "code", "source": ["print(sum(values) / len(values))"]}
    ]}
python: |
  in_arena()
  import contextlib
  import io
  import json

  with open("analysis.ipynb") as file:
      notebook = json.load(file)
  names = {}
  for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "code"):
      with contextlib.redirect_stdout(io.StringIO()) as output:
          try:
              exec("".join(cell["source"]), names)
          except ZeroDivisionError as error:
              print(type(error).__name__)
      cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": output.getvalue()}]
      print(repr(output.getvalue()))
  with open("analysis.ipynb", "w") as file:
      json.dump(notebook, file)
