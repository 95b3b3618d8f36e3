"""The modules of mpi4py, and what stands in for each."""

from tf1rl.compat.tables import Modules

MODULES: Modules = {"mpi4py": ("tf1rl.compat.mpi.single:package",), "mpi4py.MPI": ("tf1rl.compat.mpi.single",)}

REPLACEMENTS = {"mpi4py": 'the real one. In the tf1rl folder, run: pip install ".[mpi]"'}
