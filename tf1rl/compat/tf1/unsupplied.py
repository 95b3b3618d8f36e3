"""The names of TensorFlow 1.15 and Keras 2.2 that import, but raise when they are used, and what replaces them."""

UNSUPPLIED = {
    "keras.applications": "keras_modules_injection",
    "keras.engine.saving": "pickle_model unpickle_model",
    "keras.engine.training": "check_array_length_consistency collect_metrics weighted_masked_objective",
    "keras.engine.training_arrays": "fit_loop predict_loop test_loop",
    "keras.engine.training_generator": "evaluate_generator fit_generator predict_generator",
    "keras.engine.training_utils": """check_array_length_consistency collect_metrics iter_sequence_infinite make_batches
        weighted_masked_objective""",
    "keras.layers": """AtrousConv1D AtrousConv2D AtrousConvolution1D AtrousConvolution2D ConvLSTM2DCell ConvRNN2D
        ConvRecurrent2D Highway MaxoutDense Recurrent""",
    "keras.layers.convolutional_recurrent": "ConvLSTM2DCell ConvRNN2D",
    "keras.utils": "HDF5Matrix convert_all_kernels_in_model h5dict multi_gpu_model",
    "keras.utils.conv_utils": "convert_kernel deconv_length",
    "keras.utils.io_utils": "H5Dict HDF5Matrix h5dict",
    "keras.utils.layer_utils": "convert_all_kernels_in_model",
    "keras.utils.multi_gpu_utils": "multi_gpu_model",
    "keras.utils.training_utils": "multi_gpu_model",
    "keras.wrappers.scikit_learn": "BaseWrapper KerasClassifier KerasRegressor",
    "tensorflow.contrib": """autograph batching bayesflow cloud cluster_resolver compiler
        constrained_optimization copy_graph crf cudnn_rnn deprecated distribute estimator factorization feature_column
        ffmpeg grid_rnn image input_pipeline integrate kernel_methods labeled_tensor learn legacy_seq2seq
        linear_optimizer lookup memory_stats mixed_precision model_pruning optimizer_v2 periodic_resample predictor
        proto quantization quantize receptive_field recurrent reduce_slice_ops remote_fused_graph resampler rpc
        saved_model signal solvers sparsemax specs stat_summarizer stateless tensor_forest tensorboard testing tfprof
        timeseries tpu util""",
    "tensorflow.contrib.checkpoint": "NumpyState UniqueNameTracker dot_graph_from_checkpoint split_dependency",
    "tensorflow.contrib.data": """CheckpointInputPipelineHook LMDBDataset assert_element_shape batch_and_drop_remainder
        padded_batch_and_drop_remainder read_batch_features reduce_dataset sliding_window_batch sloppy_interleave""",
    "tensorflow.contrib.distributions": """Chi2WithAbsDf InverseGammaWithSoftplusConcentrationRate VectorDiffeomixture
        VectorExponentialDiag VectorLaplaceDiag VectorSinhArcsinhDiag WishartCholesky WishartFull
        assign_log_moving_mean_exp assign_moving_mean_variance estimator_head_distribution_regression
        moving_mean_variance quadrature_scheme_softmaxnormal_gauss_hermite quadrature_scheme_softmaxnormal_quantiles""",
    "tensorflow.contrib.distributions.bijectors": "AffineLinearOperator Kumaraswamy Ordered",
    "tensorflow.contrib.eager": """ExecutionCallback Network Saver Sequential add_execution_callback
        clear_execution_callbacks connect_to_remote_host enable_remote_eager_execution errstate get_optimizer_variables
        inf_callback inf_nan_callback list_devices metrics nan_callback restore_network_checkpoint
        restore_variables_on_create run run_all_tests_in_graph_and_eager_modes run_test_in_graph_and_eager_modes
        save_network_checkpoint seterr""",
    "tensorflow.contrib.framework": """assert_scalar_int fuse_op load_and_remap_matrix_initializer
        load_embedding_initializer load_linear_multiclass_bias_initializer load_variable_slot_initializer py_func
        with_same_shape with_shape zero_initializer""",
    "tensorflow.contrib.graph_editor": """ControlOutputs SubGraphView Transformer TransformerInfo add_control_inputs
        assign_renamed_collections_handler bypass can_be_regex check_cios compute_boundary_ts connect copy
        copy_op_handler copy_with_input_replacements detach detach_control_inputs detach_control_outputs detach_inputs
        detach_outputs edit filter_ops filter_ops_from_regex filter_ts filter_ts_from_regex get_forward_walk_ops
        get_name_scope_ops get_ops_ios get_walks_intersection_ops get_walks_union_ops get_within_boundary_ops
        keep_t_if_possible_handler make_placeholder_from_dtype_and_shape make_placeholder_from_tensor make_regex
        make_view make_view_from_scope ph placeholder_name remove_control_inputs replace_t_with_placeholder_handler
        reroute reroute_inputs reroute_ios reroute_outputs reroute_ts select select_ops select_ops_and_ts select_ts sgv
        sgv_scope subgraph swap_inputs swap_ios swap_outputs swap_ts transform transform_op_if_inside_handler util""",
    "tensorflow.contrib.layers": """SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY bow_encoder bucketized_column
        check_feature_columns create_feature_spec_for_parsing crossed_column embedding_column embedding_lookup_unique
        feature_column infer_real_valued_columns input_from_feature_columns joint_weighted_sum_from_feature_columns
        make_place_holder_tensors_for_base_features multi_class_target one_hot_column
        parse_feature_columns_from_examples parse_feature_columns_from_sequence_examples real_valued_column
        regression_target scattered_embedding_column sequence_input_from_feature_columns shared_embedding_columns
        sparse_column_with_hash_bucket sparse_column_with_integerized_feature sparse_column_with_keys
        sparse_column_with_vocabulary_file transform_features weighted_sparse_column
        weighted_sum_from_feature_columns""",
    "tensorflow.contrib.metrics": "confusion_matrix set_difference set_intersection set_size set_union",
    "tensorflow.contrib.nn": """alpha_dropout deprecated_flipped_sigmoid_cross_entropy_with_logits
        deprecated_flipped_softmax_cross_entropy_with_logits deprecated_flipped_sparse_softmax_cross_entropy_with_logits
        rank_sampled_softmax_loss sampled_sparse_softmax_loss scaled_softplus""",
    "tensorflow.contrib.opt": """AGNCustomGetter AGNOptimizer AdamGSOptimizer AddSignOptimizer
        DropStaleGradientOptimizer ElasticAverageCustomGetter ElasticAverageOptimizer ExternalOptimizerInterface
        GGTOptimizer LARSOptimizer LazyAdamGSOptimizer ModelAverageCustomGetter ModelAverageOptimizer
        MovingAverageOptimizer MultitaskOptimizerWrapper PowerSignOptimizer RegAdagradOptimizer ShampooOptimizer
        VariableClippingOptimizer clip_gradients_by_global_norm""",
    "tensorflow.contrib.rnn": """AttentionCellWrapper BidirectionalGridLSTMCell CompiledWrapper
        CoupledInputForgetGateLSTMCell EmbeddingWrapper FusedRNNCell FusedRNNCellAdaptor GLSTMCell GridLSTMCell
        HighwayWrapper IndRNNCell IndyGRUCell IndyLSTMCell IntersectionRNNCell LSTMBlockWrapper NASCell PhasedLSTMCell
        SRUCell TimeFreqLSTMCell TimeReversedFusedRNN UGRNNCell""",
    "tensorflow.contrib.seq2seq": """AttentionMechanism AttentionWrapper AttentionWrapperState BahdanauAttention
        BahdanauMonotonicAttention BasicDecoder BasicDecoderOutput BeamSearchDecoder BeamSearchDecoderOutput
        BeamSearchDecoderState CustomHelper Decoder FinalBeamSearchDecoderOutput GreedyEmbeddingHelper Helper
        InferenceHelper LuongAttention LuongMonotonicAttention SampleEmbeddingHelper ScheduledEmbeddingTrainingHelper
        ScheduledOutputTrainingHelper TrainingHelper dynamic_decode gather_tree monotonic_attention safe_cumprod""",
    "tensorflow.contrib.slim": """DataFrameColumn InputLayer ProblemType binary_svm_target
        embedding_lookup_sparse_with_distributed_aggregation experimental get_default_binary_metrics_for_eval make_all
        scattered_embedding_lookup scattered_embedding_lookup_sparse sparse_feature_cross zero_initializer""",
    "tensorflow.contrib.summary": "create_db_writer",
    "tensorflow.contrib.training": """FeedingQueueRunner GreedyLoadBalancingStrategy NextQueuedSequenceBatch
        RandomStrategy SequenceQueueingStateSaver batch_sequences_with_states bucket bucket_by_sequence_length
        byte_size_load_fn rejection_sample resample_at_rate stratified_sample weighted_resample""",
    "tensorflow.data.experimental": """CheckpointInputPipelineHook MapVectorizationOptions StatsAggregator StatsOptions
        bytes_produced_stats latency_stats""",
    "tensorflow.estimator": """BaselineClassifier BaselineEstimator BaselineRegressor BestExporter BinaryClassHead
        BoostedTreesClassifier BoostedTreesEstimator BoostedTreesRegressor DNNClassifier DNNEstimator
        DNNLinearCombinedClassifier DNNLinearCombinedEstimator DNNLinearCombinedRegressor DNNRegressor Estimator
        EstimatorSpec EvalSpec Exporter FinalExporter Head LatestExporter LinearClassifier LinearEstimator
        LinearRegressor LogisticRegressionHead MultiClassHead MultiHead MultiLabelHead PoissonRegressionHead
        RegressionHead RunConfig TrainSpec WarmStartSettings add_metrics classifier_parse_example_spec
        regressor_parse_example_spec train_and_evaluate""",
    "tensorflow.estimator.experimental": """InMemoryEvaluatorHook KMeans LinearSDCA
        build_raw_supervised_input_receiver_fn call_logit_fn dnn_logit_fn_builder linear_logit_fn_builder
        make_early_stopping_hook make_stop_at_checkpoint_step_hook stop_if_higher_hook stop_if_lower_hook
        stop_if_no_decrease_hook stop_if_no_increase_hook""",
    "tensorflow.estimator.export": """ClassificationOutput ExportOutput PredictOutput RegressionOutput
        ServingInputReceiver TensorServingInputReceiver build_parsing_serving_input_receiver_fn
        build_raw_serving_input_receiver_fn""",
    "tensorflow.estimator.inputs": "numpy_input_fn pandas_input_fn",
    "tensorflow.estimator.tpu": "InputPipelineConfig RunConfig TPUConfig TPUEstimator TPUEstimatorSpec",
    "tensorflow.estimator.tpu.experimental": "EmbeddingConfigSpec",
    "tensorflow.examples.tutorials.mnist.input_data": "read_data_sets",
    "tensorflow.keras.experimental": """LinearCosineDecay NoisyLinearCosineDecay PeepholeLSTMCell export_saved_model
        load_from_saved_model terminate_keras_multiprocessing_pools""",
    "tensorflow.keras.mixed_precision.experimental": "LossScaleOptimizer Policy global_policy set_policy",
    "tensorflow.keras.utils": "HDF5Matrix convert_all_kernels_in_model multi_gpu_model",
    "tensorflow.keras.wrappers.scikit_learn": "KerasClassifier KerasRegressor",
    "tensorflow.lite.experimental": "get_potentially_supported_ops",
    "tensorflow.lite.experimental.nn": "TFLiteLSTMCell TfLiteRNNCell dynamic_rnn",
    "tensorflow.python.eager.context": """VirtualDeviceConfiguration add_function list_devices mirroring_policy
        namescope shared_name""",
    "tensorflow.python.framework.function": "function_def_from_tf_function",
    "tensorflow.python.framework.ops": "RegisterShape enter_eager_name_scope register_dense_tensor_like_type",
    "tensorflow.python.layers.utils": "get_reachable_from_inputs object_list_uid static_shape",
    "tensorflow.python.ops.functional_ops": "partitioned_call",
    "tensorflow.python.ops.math_ops": """BesselI0e BesselI1e CompareAndBitpack bessel_i0e bessel_i1e bincount_v1
        compare_and_bitpack""",
    "tensorflow.python.ops.nn": "l2_normalize_v2",
    "tensorflow.python.ops.nn_impl": "l2_normalize_v2",
    "tensorflow.python.ops.resource_variable_ops": "deprecated_args variable_handle_from_shape_and_dtype",
    "tensorflow.python.ops.rnn_cell_impl": "deprecated",
    "tensorflow.python.ops.standard_ops": """AbstractVariable AbstractVariableMetaclass BesselI0e BesselI1e
        CompareAndBitpack RefVariable VariableV1 bincount_v1 compare_and_bitpack default_variable_creator
        parse_single_example_v2_unoptimized partitioned_call""",
    "tensorflow.python.ops.variables": "AbstractVariable AbstractVariableMetaclass",
    "tensorflow.python.training.training": "do_quantize_training_on_graphdef enable_mixed_precision_graph_rewrite",
    "tensorflow.python.util.deprecation": "DeprecatedNamesAlreadySet",
    "tensorflow.tpu.experimental": "AdagradParameters AdamParameters StochasticGradientDescentParameters",
    "tensorflow.raw_ops": "CompareAndBitpack "
    + " ".join(
        f"{verb}TPUEmbedding{optimizer}ParametersGradAccumDebug"
        for verb in ("Load", "Retrieve")
        for optimizer in ("ADAM", "Adadelta", "Adagrad", "FTRL", "Momentum", "ProximalAdagrad", "RMSProp")
    ),
}
UNSUPPLIED["tensorflow.contrib.slim"] += " " + UNSUPPLIED["tensorflow.contrib.layers"]
# keras and tf.keras are made of the same parts, and so lack the same.
for _module, _names in list(UNSUPPLIED.items()):
    if _module.startswith(("keras", "tensorflow.keras")):
        _twin = f"tensorflow.{_module}" if _module.startswith("keras") else _module.removeprefix("tensorflow.")
        UNSUPPLIED.setdefault(_twin, _names)

_OF_KERAS = {
    "": "the public functions of Model and keras.layers",
    ".applications": "the models in keras.applications",
    ".experimental": "keras.optimizers.schedules, LSTMCell or Model.save",
    ".layers": "Conv2D with dilation_rate, RNN, ConvLSTM2D or a layer of your own",
    ".mixed_precision": "float32",
    ".utils": "h5py for HDF5 files, and tf.distribute for several GPUs",
    ".wrappers": "the scikeras package",
}
# These stay absent, since scripts tell version 0 by them and would then give tf.concat its arguments in the old order.
_BEFORE_VERSION_1 = {
    **{f"{kind}_summary": f"summary.{kind}" for kind in ("audio", "histogram", "image", "scalar")},
    **{f"batch_{name}": name for name in ("cholesky", "matmul", "matrix_diag", "matrix_inverse", "matrix_solve")},
    "complex_abs": "abs",
    "inv": "reciprocal",
    "listdiff": "setdiff1d",
    "merge_all_summaries": "summary.merge_all",
    "merge_summary": "summary.merge",
    "mul": "multiply",
    "neg": "negative",
    "pack": "stack",
    "select": "where",
    "sub": "subtract",
    "unpack": "unstack",
}
REPLACEMENTS = {
    **{f"tensorflow.{old}": f"tf.{new}, its name from TensorFlow 1.0 on" for old, new in _BEFORE_VERSION_1.items()},
    **{package + part: advice for package in ("keras", "tensorflow.keras") for part, advice in _OF_KERAS.items()},
    "tensorflow.contrib": "the matching part of tf itself",
    "tensorflow.contrib.checkpoint": "PythonStateWrapper, Mapping or object_metadata",
    "tensorflow.contrib.cudnn_rnn": "tf.nn.rnn_cell.LSTMCell with tf.nn.dynamic_rnn",
    "tensorflow.contrib.data": "tf.data",
    "tensorflow.contrib.distributions": "the tensorflow-probability package",
    "tensorflow.contrib.eager": "TensorFlow 2 itself, without tf1rl run",
    "tensorflow.contrib.graph_editor": "graph_replace, or tf.import_graph_def with an input_map",
    "tensorflow.contrib.layers": "tf.feature_column, or the layers of tf.contrib.layers",
    "tensorflow.contrib.learn": "tf.train and tf.keras",
    "tensorflow.contrib.metrics": "tf.metrics, tf.sets or tf.confusion_matrix",
    "tensorflow.contrib.nn": "tf.nn",
    "tensorflow.contrib.opt": "the optimisers in tf.train",
    "tensorflow.contrib.rnn": "LSTMCell, GRUCell or BasicRNNCell",
    "tensorflow.contrib.seq2seq": "tf.nn.raw_rnn or tf.while_loop",
    "tensorflow.contrib.slim": "tf.feature_column, or the layers of tf.contrib.layers",
    "tensorflow.contrib.summary": "tf.summary",
    "tensorflow.contrib.training": "tf.data and tf.train",
    "tensorflow.data": "the other functions of tf.data",
    "tensorflow.estimator": "a plain session loop",
    "tensorflow.examples": "tf.keras.datasets",
    "tensorflow.lite": "tf.lite.TFLiteConverter with Keras layers",
    "tensorflow.python": "the public functions of tf",
    "tensorflow.raw_ops": "the public functions of tf",
    "tensorflow.tpu": "a CPU or a GPU",
}
