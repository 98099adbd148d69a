# The names that the user docs of release 0.1 (commit 5cbdbb7) show. ../test_doc_names.py checks them.
# Never remove one. The C names are those of include/.

# Also the keys of config files, and Python's keywords.
options:
  build: >
    output report python json threads streams device max-memory config
    shape min-shape max-shape imgsz batch start end split layout pixel-format source-size
    resize interpolation crop-ratio pad-value pad-align scale mean std model-color model-layout color task names
    precision no-tf32 calib calib-method keep-float labels images max-loss min-snr raw-io
    effort tactics workspace timing-cache strict
    target toolchain route prepare-only keep-work jobs vendor-arg vendor-script drop-scales samples min-cosine
    preview dla-core no-gpu-fallback no-vpu debug
  run: >
    conf iou max-det classes top-k draw save-labels save-coco max-frames timeout reconnects max-batch batch-wait-ms
    input input-list save output-dir
  verify: data outputs reference min-cosine max-error max-noise max-drift min-agreement samples layers
  eval: images labels conf iou max-det
  bench: >
    batches seconds iterations warmup fps input stages conf iou max-det layers baseline max-slowdown report trace
    target toolchain vendor-arg
  measure: json config frames input-list separate-startup scenario env timeout idle-seconds
  inspect: estimate target
  export: output with-recipe
  doctor: json config toolchain

# "Wherever an engine is expected an ONNX file works too, with the options of build."
commands_that_take_models: run verify eval bench inspect export
options_for_models: >
  json threads streams device max-memory config shape min-shape max-shape imgsz batch start end split layout pixel-format
  source-size resize interpolation crop-ratio pad-value pad-align scale mean std model-color model-layout color task names
  precision no-tf32 calib calib-method keep-float max-loss min-snr raw-io effort tactics workspace timing-cache strict

values:
  layout: nchw nhwc
  pixel_format: rgb bgr rgba gray nv12 nv21 i420 yuyv yuv444
  resize: stretch letterbox crop
  interpolation: bilinear antialias bicubic nearest
  pad_align: center top-left
  model_color: rgb bgr
  model_layout: nchw
  color: bt601-limited bt601-full bt709-limited bt709-full
  task: detect none
  precision: fp32 fp16
  device: cpu
  when_full: block fail drop-oldest
  tactics: >
    -all -itemwise -batched -direct -column -stem -planar -planar8 -winograd2 -winograd4 -winograd4s2 -direct8 -stem8
    -direct16 -stem16 -winograd16 -depthwise -depthwise8 -matmul -attention -paired -pairedmatmul -recurrent -pooling
    -resize -gridsample -softmax -layernorm -instancenorm -reduce -elementwise -copy -codes
calib_methods: auto minmax percentile mse entropy

targets: >
  tensorrt:8 tensorrt:10 tensorrt:11 tensorrt-rtx tensorrt-rtx:sm89
  qnn:sm8550 qnn:sm8650 qnn:sm8750 qnn:sm8850 qnn:x-elite qnn:qcs6490
  hailo:hailo8 hailo:hailo8l hailo:hailo8r hailo:hailo10h hailo:hailo10p hailo:hailo12l hailo:hailo15h hailo:hailo15m hailo:hailo15l
  horizon:bernoulli2 horizon:bayes horizon:bayes-e horizon:nash-e horizon:nash-m horizon:nash-p horizon:nash-h horizon:nash-b
  horizon:nash-b-lite horizon:nash-b-plus

# For each shell line, the keys of the JSON that it prints: at the top (.), and in each object at a path.
# The lines run in this order, in one folder.
results:
  ingot build yolo11n.onnx -o float.ingot --effort 0 --json:
    .: engine model size_mb inputs task layer_count plain_layer_count timed_count cached_count tuned_threads build_ms
    inputs: &input name type shape min_shape opt_shape max_shape recipe
  ingot build yolo11n.onnx -o int8.ingot --effort 0 --precision int8 --calib photos/ --raw-io --json:
    int8: &int8 calib_method sample_count float_percent gate layers advice
    int8.gate: measure value interval limit sample_count snr_db boxes_over_25 boxes_over_50
    int8.layers: name op precision reason arithmetic_percent snr_db clipped_percent
  ? >-
    ingot build resnet50.onnx -o classes.ingot --effort 0 --task classify --scale 255 --precision int8 --calib imagenet/val
    --labels imagenet/val.txt --max-loss 100 --json
  : int8.gate: same_top1_percent accuracy_percent
  ingot build yolo11n.onnx -o y.bin --target qnn:sm8650 --toolchain qnn --calib photos/ --samples 1 >/dev/null && jq -c . y.bin.json:
    .: >
      ingot_sidecar target route tool runtime compiled inputs outputs task decoding precision quantizer accuracy_options int8
      rewrites findings proof_error simulation estimate model model_hash config file files reference
    inputs: name device_name type shape quantization recipe
    outputs: name device_name type shape quantization

  ingot run float.ingot gate.mp4 --draw out/ --max-frames 1 --json:
    .: source height width latency_ms stream_id drawing frame timestamp_ms detections
    detections: class label score box
  ingot run classes.ingot street.jpg --json:
    classes: class label score
  ingot run segment.onnx street.jpg --task segment --scale 255 --json:
    detections.mask: size counts
  ingot run semantic.onnx street.jpg --task semantic --scale 255 --json:
    detections: class label score mask
  ingot run pose.onnx street.jpg --task pose --scale 255 --json:
    detections: keypoints
  ingot run obb.onnx street.jpg --task obb --scale 255 --names classes.txt --json:
    detections: angle
  ingot run model.onnx --input image=x.npy --input mask=m.npy --save out.npz --json:
    .: outputs latency_ms saved
    outputs: name type shape min mean max
  ingot run segment.onnx street.jpg --task segment --scale 255 --save-coco coco.json >/dev/null && jq -c . coco.json:
    .: image_id file_name category_id bbox score segmentation
  ingot run pose.onnx street.jpg --task pose --scale 255 --save-coco coco.json >/dev/null && jq -c . coco.json:
    .: keypoints

  ingot verify float.ingot yolo11n.onnx --data photos/ --samples 2 --layers --json:
    .: >
      actual expected passed sample_count skipped_count min_cosine max_error max_noise max_drift min_agreement
      outputs agreement layers
    outputs: error worst_channel worst_sample cosine magnitude noise problem
    agreement: percent count expected_count drift_points
    layers: name nodes noise input_noise
  ingot eval float.ingot --images val2017 --labels instances_val2017.json --json:
    .: >
      engine image_count skipped_count unlabeled_count unmatched_count
      object_count map50_95_percent map50_percent boxes_over_25 boxes_over_50
  ingot eval classes.ingot --images imagenet/val --labels imagenet/val.txt --json:
    .: top1_percent top5_percent

  ingot bench float.ingot --iterations 2 --input street.jpg --fps 1000 --layers --json | tee old.json:
    .: >
      engine device threads input_shapes best batch iterations frames fps latency_ms queued_ms noise_percent noisy
      wall_ms user_ms system_ms wall_ms_per_frame user_ms_per_frame system_ms_per_frame
      cpu_ms_per_frame cores_used machine_percent cores peak_rss_mb load_ms streams source_size stages_ms camera_fps keeps_pace
      layers peak_gflop_per_s peak_int8_gop_per_s bandwidth_gb_per_s weights_mb arena_mb workspace_mb
    latency_ms: &latency min mean p50 p90 p95 p99 max
    streams: stream_id frames fps latency_ms
    stages_ms.preprocess: *latency
    stages_ms.inference: *latency
    stages_ms.decode: *latency
    layers: name op detail nodes precision shape tactic plain mflop traffic_mb time_ms time_percent gflop_per_s peak_percent
  ingot bench float.ingot --iterations 2 --input street.jpg --fps 1000 --baseline old.json --max-slowdown 100000 --json:
    baseline: engine fps p50_ms cpu_ms_per_frame slowdown_percent allowed_percent regressed
  ingot measure --frames 2 --idle-seconds 0 --separate-startup --json -- sleep 0.0{frames}:
    .: >
      name note argv frames exit_status fps peak_rss_mb wall_ms user_ms system_ms wall_ms_per_frame user_ms_per_frame
      system_ms_per_frame cpu_ms_per_frame cores_used machine_percent cores machine_cores_idle machine_cores_running
    startup: wall_ms cpu_ms
    steady: fps wall_ms_per_frame cpu_ms_per_frame
  ingot measure --frames 1 --idle-seconds 0 --json -- false || test $? = 1:
    .: exit_status error timed_out stderr

  ingot inspect int8.ingot --json:
    .: >
      engine device tuned_threads inputs outputs task head names layers layers_complete
      plain_layer_count gflop weights_mb arena_mb workspace_mb config
    inputs: *input
    inputs.quantization: scale zero_point
    inputs.recipe: color model_color model_layout resize interpolation crop_ratio pad_value pad_align stride scale mean std
    outputs: name type shape
    layers: name op detail nodes precision shape tactic plain mflop traffic_mb
    int8: *int8
  ingot inspect yolo11n.onnx --pixel-format nv12 --estimate --json:
    .: estimate_ms threads peak_gflop_per_s peak_int8_gop_per_s bandwidth_gb_per_s
    inputs: pixel_format model_shape
    layers: estimate_ms
  ingot export float.ingot -o exported.onnx --json:
    .: model engine side_file size_mb opset
    inputs: name type shape
    outputs: name type shape
  ingot doctor --json:
    .: version cpu instruction_sets instruction_set cores memory_mb image_formats video python pytorch ultralytics advice
    vendor_tools: name target path version install tested

python:
  functions: build load export verify eval bench measure inspect decode doctor
  engine: inputs outputs task device run predict submit submit_frame stats reset_stats save close
  input: name dtype shape min_shape opt_shape max_shape quantization
  result: outputs classes detections class_map latency_ms stream_id
  detection: class_id label score box mask keypoints angle
  stats: inferences frames mean_batch fps latency_ms queued_ms dropped streams
  errors: # and what each is, besides an IngotError
    OptionError: ValueError
    InputError: ValueError
    FileFormatError: ValueError
    UnsupportedError: Exception
    SystemCallError: OSError
    OutOfMemoryError: MemoryError
    CancelledError: Exception
    LimitMissedError: Exception
    QueueFullError: Exception
    InternalError: Exception
