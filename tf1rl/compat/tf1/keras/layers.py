"""The layers of Keras 2.2 whose arguments meant something else in ``tf.keras``."""

from typing import Any

from tf_keras.api._v1.keras import layers


class Conv2D(layers.Conv2D):
    """Three numbers are the filters, rows and columns, as in Keras 1. In ``tf.keras`` the third is the stride."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        if len(arguments) == 3 and all(isinstance(one, int) for one in arguments):
            if mixed := {"padding", "strides", "data_format"} & keywords.keys():
                raise ValueError(f"With {min(mixed)}, give the kernel's size as one tuple, and strides by keyword")
            arguments = arguments[0], arguments[1:]
        elif "nb_col" in keywords:
            rows = keywords.pop("nb_row") if len(arguments) < 2 else arguments[1]
            arguments, keywords["kernel_size"] = arguments[:1], (rows, keywords.pop("nb_col"))
        super().__init__(*arguments, **keywords)


Convolution2D = Conv2D
