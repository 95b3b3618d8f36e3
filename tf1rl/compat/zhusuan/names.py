"""The modules of ZhuSuan, and what stands in for each where it is not installed."""

from tf1rl.compat.tables import Modules, each

URL = "git+https://github.com/thu-ml/zhusuan@4386b2a12ae4f4ed8e694e504e51d7dcdfd6f22a"

MODULES: Modules = {
    "zhusuan": (),
    "zhusuan.distributions": ("tf1rl.compat.zhusuan.distributions",),
    "zhusuan.distributions.base": ("tf1rl.compat.zhusuan.base",),
    **each("zhusuan.distributions", "multivariate univariate", "tf1rl.compat.zhusuan.distributions"),
}

_UNIVARIATE = "Beta BinConcrete BinGumbelSoftmax Binomial FoldNormal Gamma InverseGamma Laplace Poisson Uniform"
_MULTIVARIATE = """BagofCategoricals Concrete Dirichlet ExpConcrete ExpGumbelSoftmax GumbelSoftmax
    MatrixVariateNormalCholesky Multinomial MultivariateNormalCholesky UnnormalizedMultinomial"""
UNSUPPLIED = {
    "zhusuan.distributions": f"{_UNIVARIATE} {_MULTIVARIATE}",
    "zhusuan.distributions.multivariate": _MULTIVARIATE,
    "zhusuan.distributions.univariate": _UNIVARIATE,
}

REPLACEMENTS = {"zhusuan": f"the real library (pip install --no-deps {URL})"}
