<abi-corpus version='2.1' soname='libplait.so.1'>
  <elf-function-symbols>
    <elf-symbol name='plait_address_from_text' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_address_id' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_address_size' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_address_to_text' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_allreduce' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_give_up' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_keep' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_receive' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_release' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_reply_endpoint' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_send' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_send_flagged' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_am_set_handler' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_atomic' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_barrier' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_broadcast' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_call_accept' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_call_query' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_call_reject' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_cancel' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_collective_prepare' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_collective_start' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_context_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_context_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_context_print' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_context_query_device' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_abort' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_connect' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_explain' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_fence' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_flush' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_flush_accesses' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_open_id' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_part' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_query' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_query_lane' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_endpoint_sockets' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_get' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_get_list' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_key_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_key_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_key_query' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_key_size' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_last_error' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_listener_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_listener_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_listener_query' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_message_receive' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_address' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_bind' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_endpoint_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_flush' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_set_am_handler' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_worker' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_pool_worker_at' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_progress' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_put' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_put_list' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_put_signal' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_region_allocate' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_region_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_region_key' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_region_query' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_region_register' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_request_error' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_request_init' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_request_status' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_request_stream_size' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_request_tag_info' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_schedule_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_schedule_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_schedule_start' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_socket_to_text' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_status_text' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_stream_borrow' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_stream_consume' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_stream_end' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_stream_ready' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_stream_receive' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_stream_receive_all' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_stream_send' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_tag_claim' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_tag_probe' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_tag_receive' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_tag_send' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_tag_send_sync' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_member' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_open_exchange' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_open_pmix' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_rank' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_shrink' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_size' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_team_split' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_version' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_wait' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_abort' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_address' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_arm' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_close' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_counter' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_fd' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_fence' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_flags' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_flush' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_flush_accesses' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_id' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_open' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_set_lane_callback' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='plait_worker_wake' version='PLAIT_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='plait.c' language='LANG_C99'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='944' id='d8449f07'>
      <subrange length='118' type-id='f0981eeb' id='d3d55f9f'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='112' id='f01a039e'>
      <subrange length='14' type-id='f0981eeb' id='48882d96'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='1280' id='96a7173e'>
      <subrange length='160' type-id='f0981eeb' id='d20f9a26'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='640' id='aa5ff375'>
      <subrange length='80' type-id='f0981eeb' id='b4129fbd'/>
    </array-type-def>
    <enum-decl name='plait_atomic_kind' id='dcf58d1d'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_ATOMIC_ADD' value='1'/>
      <enumerator name='PLAIT_ATOMIC_AND' value='2'/>
      <enumerator name='PLAIT_ATOMIC_OR' value='3'/>
      <enumerator name='PLAIT_ATOMIC_XOR' value='4'/>
      <enumerator name='PLAIT_ATOMIC_SWAP' value='5'/>
      <enumerator name='PLAIT_ATOMIC_COMPARE_SWAP' value='6'/>
      <enumerator name='PLAIT_ATOMIC_MIN' value='7'/>
      <enumerator name='PLAIT_ATOMIC_MAX' value='8'/>
      <enumerator name='PLAIT_ATOMIC_MIN_UNSIGNED' value='9'/>
      <enumerator name='PLAIT_ATOMIC_MAX_UNSIGNED' value='10'/>
    </enum-decl>
    <enum-decl name='plait_collective_kind' id='fa38f45a'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_BARRIER' value='1'/>
      <enumerator name='PLAIT_BROADCAST' value='2'/>
      <enumerator name='PLAIT_REDUCE' value='3'/>
      <enumerator name='PLAIT_ALLREDUCE' value='4'/>
      <enumerator name='PLAIT_GATHER' value='5'/>
      <enumerator name='PLAIT_SCATTER' value='6'/>
      <enumerator name='PLAIT_ALLGATHER' value='7'/>
      <enumerator name='PLAIT_ALLTOALL' value='8'/>
      <enumerator name='PLAIT_REDUCE_SCATTER' value='9'/>
    </enum-decl>
    <enum-decl name='plait_endpoint_state' id='dc41ddb0'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_ENDPOINT_IDLE' value='0'/>
      <enumerator name='PLAIT_ENDPOINT_CONNECTING' value='1'/>
      <enumerator name='PLAIT_ENDPOINT_CONNECTED' value='2'/>
      <enumerator name='PLAIT_ENDPOINT_FAILED' value='3'/>
    </enum-decl>
    <enum-decl name='plait_format' id='ee5425c0'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_FORMAT_TEXT' value='0'/>
      <enumerator name='PLAIT_FORMAT_JSON' value='1'/>
    </enum-decl>
    <enum-decl name='plait_lane_change' id='98d20a12'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_LANE_DOWN' value='1'/>
      <enumerator name='PLAIT_LANE_BACK' value='2'/>
    </enum-decl>
    <enum-decl name='plait_lane_state' id='c475e37b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_LANE_IS_DOWN' value='0'/>
      <enumerator name='PLAIT_LANE_IS_MAIN' value='1'/>
      <enumerator name='PLAIT_LANE_IS_UP' value='2'/>
      <enumerator name='PLAIT_LANE_IS_RESERVE' value='3'/>
      <enumerator name='PLAIT_LANE_IS_AUXILIARY' value='4'/>
    </enum-decl>
    <enum-decl name='plait_memory' id='ce121d30'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_MEMORY_UNSTATED' value='0'/>
      <enumerator name='PLAIT_MEMORY_HOST' value='1'/>
      <enumerator name='PLAIT_MEMORY_CUDA' value='2'/>
    </enum-decl>
    <enum-decl name='plait_operator' id='bbff5b37'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_OP_SUM' value='1'/>
      <enumerator name='PLAIT_OP_PRODUCT' value='2'/>
      <enumerator name='PLAIT_OP_MIN' value='3'/>
      <enumerator name='PLAIT_OP_MAX' value='4'/>
      <enumerator name='PLAIT_OP_AND' value='5'/>
      <enumerator name='PLAIT_OP_OR' value='6'/>
      <enumerator name='PLAIT_OP_XOR' value='7'/>
      <enumerator name='PLAIT_OP_CUSTOM' value='8'/>
      <enumerator name='PLAIT_OP_CUSTOM_ORDERED' value='9'/>
    </enum-decl>
    <enum-decl name='plait_status' id='ca877821'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_OK' value='0'/>
      <enumerator name='PLAIT_PENDING' value='1'/>
      <enumerator name='PLAIT_NONE' value='2'/>
      <enumerator name='PLAIT_END' value='3'/>
      <enumerator name='PLAIT_ERR_INVALID' value='-1'/>
      <enumerator name='PLAIT_ERR_BUSY' value='-2'/>
      <enumerator name='PLAIT_ERR_NO_MEMORY' value='-3'/>
      <enumerator name='PLAIT_ERR_SYSTEM' value='-4'/>
      <enumerator name='PLAIT_ERR_TIMEOUT' value='-5'/>
      <enumerator name='PLAIT_ERR_CANCELED' value='-6'/>
      <enumerator name='PLAIT_ERR_TRUNCATED' value='-7'/>
      <enumerator name='PLAIT_ERR_UNREACHABLE' value='-8'/>
      <enumerator name='PLAIT_ERR_PEER_LOST' value='-9'/>
      <enumerator name='PLAIT_ERR_PEER_CLOSED' value='-10'/>
      <enumerator name='PLAIT_ERR_PROTOCOL' value='-11'/>
      <enumerator name='PLAIT_ERR_CALLBACK' value='-12'/>
      <enumerator name='PLAIT_ERR_ACCESS' value='-13'/>
      <enumerator name='PLAIT_ERR_REJECTED' value='-14'/>
      <enumerator name='PLAIT_ERR_OUTCOME_UNKNOWN' value='-15'/>
      <enumerator name='PLAIT_ERR_DEVICE' value='-16'/>
    </enum-decl>
    <enum-decl name='plait_task_kind' id='93a25a99'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_TASK_SEND' value='1'/>
      <enumerator name='PLAIT_TASK_RECEIVE' value='2'/>
      <enumerator name='PLAIT_TASK_COPY' value='3'/>
      <enumerator name='PLAIT_TASK_REDUCE' value='4'/>
      <enumerator name='PLAIT_TASK_FENCE' value='5'/>
    </enum-decl>
    <enum-decl name='plait_type' id='52ca168f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='PLAIT_BYTE' value='0'/>
      <enumerator name='PLAIT_INT8' value='1'/>
      <enumerator name='PLAIT_UINT8' value='2'/>
      <enumerator name='PLAIT_INT16' value='3'/>
      <enumerator name='PLAIT_UINT16' value='4'/>
      <enumerator name='PLAIT_INT32' value='5'/>
      <enumerator name='PLAIT_UINT32' value='6'/>
      <enumerator name='PLAIT_INT64' value='7'/>
      <enumerator name='PLAIT_UINT64' value='8'/>
      <enumerator name='PLAIT_FLOAT16' value='9'/>
      <enumerator name='PLAIT_BFLOAT16' value='10'/>
      <enumerator name='PLAIT_FLOAT' value='11'/>
      <enumerator name='PLAIT_DOUBLE' value='12'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <class-decl name='plait_am' size-in-bits='448' is-struct='yes' visibility='default' id='3daba1d8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='id' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='source' type-id='d8b87e46' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='header' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='header_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_buffer' size-in-bits='128' is-struct='yes' visibility='default' id='b87ecb30'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_call_info' size-in-bits='1280' is-struct='yes' visibility='default' id='10a907bb'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='client' type-id='d8b87e46' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='address' type-id='06b72fe4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='data_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_collective' size-in-bits='960' is-struct='yes' visibility='default' id='03a8f61e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='kind' type-id='adb2e326' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='root' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='input' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='output' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='type' type-id='bccd0153' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='op' type-id='e7a7b9cb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='input_counts' type-id='ee21e71c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='input_offsets' type-id='ee21e71c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='output_counts' type-id='ee21e71c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='output_offsets' type-id='ee21e71c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='width' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='reducer' type-id='8a4c3a4d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='input_memory' type-id='68bdd744' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='928'>
        <var-decl name='output_memory' type-id='68bdd744' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_context_options' size-in-bits='128' is-struct='yes' visibility='default' id='08050084'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='settings' type-id='13956559' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_device_info' size-in-bits='192' is-struct='yes' visibility='default' id='959a7365'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='transport' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='device' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_endpoint_info' size-in-bits='704' is-struct='yes' visibility='default' id='5d1f97c0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='peer' type-id='d8b87e46' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='state' type-id='cc4e7bb4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='status' type-id='11aabdbd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='error' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='transport' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='device' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='inline_max' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='eager_max' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='fragments_max' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='peer_workers' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_endpoint_options' size-in-bits='192' is-struct='yes' visibility='default' id='557d6c22'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='on_error' type-id='76bd4baf' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_key_info' size-in-bits='448' is-struct='yes' visibility='default' id='60ceb216'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='region' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='address' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='rights' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='why_unmapped' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_lane_event' size-in-bits='320' is-struct='yes' visibility='default' id='6386e44b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='change' type-id='640ece26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='peer' type-id='d8b87e46' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='transport' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='device' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='cause' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_lane_info' size-in-bits='2240' is-struct='yes' visibility='default' id='e4878369'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='state' type-id='20ed1bf7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='transport' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='device' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='remote' type-id='aa5ff375' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='cause' type-id='96a7173e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2176'>
        <var-decl name='failures' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_listener_info' size-in-bits='1152' is-struct='yes' visibility='default' id='84c3664b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='address' type-id='06b72fe4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='port' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1120'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_listener_options' size-in-bits='192' is-struct='yes' visibility='default' id='8c81213b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='on_call' type-id='22ce5af0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_place' size-in-bits='128' is-struct='yes' visibility='default' id='e0e4ec29'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='slot' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_range' size-in-bits='128' is-struct='yes' visibility='default' id='31a04eb3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='offset' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_region_info' size-in-bits='256' is-struct='yes' visibility='default' id='e96075e3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='rights' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='memory' type-id='68bdd744' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_region_options' size-in-bits='320' is-struct='yes' visibility='default' id='eca54593'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rights' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='address' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='memory' type-id='68bdd744' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_request' size-in-bits='4096' is-struct='yes' visibility='default' id='9fc4b66b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='callback' type-id='e7b5a174' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='opaque' type-id='a95b8a58' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_schedule_plan' size-in-bits='576' is-struct='yes' visibility='default' id='a71ec717'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tasks' type-id='434c8840' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='task_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='slots' type-id='4a42a3a1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='slot_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='type' type-id='bccd0153' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='op' type-id='e7a7b9cb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='width' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='reducer' type-id='8a4c3a4d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_tag_info' size-in-bits='192' is-struct='yes' visibility='default' id='01f427af'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tag' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='source' type-id='d8b87e46' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_task' size-in-bits='704' is-struct='yes' visibility='default' id='9820599b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='7deb6475' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='peer' type-id='f0981eec' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='to' type-id='55094c82' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='from' type-id='55094c82' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='with' type-id='55094c82' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='reserved' type-id='c1c22e6c' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_team_options' size-in-bits='128' is-struct='yes' visibility='default' id='14aac4ae'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='key' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plait_worker_options' size-in-bits='256' is-struct='yes' visibility='default' id='4afa8fb5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='progress_cpu' type-id='5b2fd8e8' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='sockaddr' size-in-bits='128' is-struct='yes' visibility='default' id='5221b18a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='sa_family' type-id='376fda66' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16'>
        <var-decl name='sa_data' type-id='f01a039e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='sockaddr_storage' size-in-bits='1024' is-struct='yes' visibility='default' id='06b72fe4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ss_family' type-id='376fda66' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16'>
        <var-decl name='__ss_padding' type-id='d8449f07' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='__ss_align' type-id='f0981eeb' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='FILE' type-id='ec1ed955' id='aa12d1ba'/>
    <typedef-decl name='__uint32_t' type-id='f0981eec' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='plait_am' type-id='3daba1d8' id='01cc4689'/>
    <typedef-decl name='plait_am_handler' type-id='2c2bf1e1' id='7503a60a'/>
    <typedef-decl name='plait_atomic_kind' type-id='dcf58d1d' id='227e4889'/>
    <typedef-decl name='plait_buffer' type-id='b87ecb30' id='e4e5fde1'/>
    <typedef-decl name='plait_call' type-id='2f2e400a' id='2a910ffb'/>
    <typedef-decl name='plait_call_handler' type-id='da9097b4' id='22ce5af0'/>
    <typedef-decl name='plait_call_info' type-id='10a907bb' id='8a1fc010'/>
    <typedef-decl name='plait_callback' type-id='b693da62' id='e7b5a174'/>
    <typedef-decl name='plait_collective' type-id='03a8f61e' id='f00950e3'/>
    <typedef-decl name='plait_collective_kind' type-id='fa38f45a' id='adb2e326'/>
    <typedef-decl name='plait_context' type-id='12525af1' id='df909cb2'/>
    <typedef-decl name='plait_context_options' type-id='08050084' id='f3b0a863'/>
    <typedef-decl name='plait_device_info' type-id='959a7365' id='77468922'/>
    <typedef-decl name='plait_endpoint' type-id='fb74516b' id='e0246eee'/>
    <typedef-decl name='plait_endpoint_info' type-id='5d1f97c0' id='f0e49ef7'/>
    <typedef-decl name='plait_endpoint_options' type-id='557d6c22' id='b90b48f7'/>
    <typedef-decl name='plait_endpoint_state' type-id='dc41ddb0' id='cc4e7bb4'/>
    <typedef-decl name='plait_error_callback' type-id='6cefc0cd' id='76bd4baf'/>
    <typedef-decl name='plait_exchange' type-id='24966f97' id='962f3882'/>
    <typedef-decl name='plait_format' type-id='ee5425c0' id='a34e5b74'/>
    <typedef-decl name='plait_id' type-id='9c313c2d' id='d8b87e46'/>
    <typedef-decl name='plait_key' type-id='50221f9d' id='8ddb86d2'/>
    <typedef-decl name='plait_key_info' type-id='60ceb216' id='4fda5753'/>
    <typedef-decl name='plait_lane_callback' type-id='df2802d6' id='858beee5'/>
    <typedef-decl name='plait_lane_change' type-id='98d20a12' id='640ece26'/>
    <typedef-decl name='plait_lane_event' type-id='6386e44b' id='b2678a8e'/>
    <typedef-decl name='plait_lane_info' type-id='e4878369' id='fb6ae5ea'/>
    <typedef-decl name='plait_lane_state' type-id='c475e37b' id='20ed1bf7'/>
    <typedef-decl name='plait_listener' type-id='507e2f9a' id='b277e7d3'/>
    <typedef-decl name='plait_listener_info' type-id='84c3664b' id='1bd82fb8'/>
    <typedef-decl name='plait_listener_options' type-id='8c81213b' id='1ce3ea9a'/>
    <typedef-decl name='plait_memory' type-id='ce121d30' id='68bdd744'/>
    <typedef-decl name='plait_message' type-id='265e4ae5' id='24fc9a72'/>
    <typedef-decl name='plait_operator' type-id='bbff5b37' id='e7a7b9cb'/>
    <typedef-decl name='plait_place' type-id='e0e4ec29' id='55094c82'/>
    <typedef-decl name='plait_pool' type-id='dc0a248c' id='1be39869'/>
    <typedef-decl name='plait_range' type-id='31a04eb3' id='74b26400'/>
    <typedef-decl name='plait_reducer' type-id='cf8539e2' id='8a4c3a4d'/>
    <typedef-decl name='plait_region' type-id='888476a2' id='588cbc03'/>
    <typedef-decl name='plait_region_info' type-id='e96075e3' id='d0816d28'/>
    <typedef-decl name='plait_region_options' type-id='eca54593' id='e3a0e28a'/>
    <typedef-decl name='plait_request' type-id='9fc4b66b' id='4ec41674'/>
    <typedef-decl name='plait_schedule' type-id='8fb191d3' id='f1a60672'/>
    <typedef-decl name='plait_schedule_plan' type-id='a71ec717' id='fba012b0'/>
    <typedef-decl name='plait_status' type-id='ca877821' id='11aabdbd'/>
    <typedef-decl name='plait_tag_info' type-id='01f427af' id='2c6ddeca'/>
    <typedef-decl name='plait_task' type-id='9820599b' id='83ed6cba'/>
    <typedef-decl name='plait_task_kind' type-id='93a25a99' id='7deb6475'/>
    <typedef-decl name='plait_team' type-id='e56b5eaf' id='cd881d62'/>
    <typedef-decl name='plait_team_options' type-id='14aac4ae' id='64dadc53'/>
    <typedef-decl name='plait_type' type-id='52ca168f' id='bccd0153'/>
    <typedef-decl name='plait_worker' type-id='9cc1b268' id='bd633e71'/>
    <typedef-decl name='plait_worker_options' type-id='4afa8fb5' id='0d1ed404'/>
    <typedef-decl name='sa_family_t' type-id='f0981eed' id='376fda66'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='128' id='c1c22e6c'>
      <subrange length='2' type-id='f0981eeb' id='52efc4ef'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='3968' id='a95b8a58'>
      <subrange length='62' type-id='f0981eeb' id='f519cbfd'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='f0981eed'/>
    <pointer-type-def type-id='aa12d1ba' size-in-bits='64' id='822cd80b'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <qualified-type-def type-id='01cc4689' const='yes' id='e45e34b9'/>
    <pointer-type-def type-id='e45e34b9' size-in-bits='64' id='134cc369'/>
    <pointer-type-def type-id='134cc369' size-in-bits='64' id='a4d76279'/>
    <qualified-type-def type-id='e4e5fde1' const='yes' id='b4ebd651'/>
    <pointer-type-def type-id='b4ebd651' size-in-bits='64' id='4a42a3a1'/>
    <qualified-type-def type-id='2a910ffb' const='yes' id='483ebc6b'/>
    <pointer-type-def type-id='483ebc6b' size-in-bits='64' id='fbc25a53'/>
    <qualified-type-def type-id='f00950e3' const='yes' id='aa75d793'/>
    <pointer-type-def type-id='aa75d793' size-in-bits='64' id='1082983b'/>
    <qualified-type-def type-id='df909cb2' const='yes' id='3f8cec22'/>
    <pointer-type-def type-id='3f8cec22' size-in-bits='64' id='12d79098'/>
    <qualified-type-def type-id='f3b0a863' const='yes' id='add6eb13'/>
    <pointer-type-def type-id='add6eb13' size-in-bits='64' id='e2544abb'/>
    <qualified-type-def type-id='e0246eee' const='yes' id='a96cc81e'/>
    <pointer-type-def type-id='a96cc81e' size-in-bits='64' id='ea3f29dc'/>
    <qualified-type-def type-id='b90b48f7' const='yes' id='94560127'/>
    <pointer-type-def type-id='94560127' size-in-bits='64' id='9063a777'/>
    <qualified-type-def type-id='8ddb86d2' const='yes' id='0caeb202'/>
    <pointer-type-def type-id='0caeb202' size-in-bits='64' id='1f0274f8'/>
    <qualified-type-def type-id='b2678a8e' const='yes' id='056c251e'/>
    <pointer-type-def type-id='056c251e' size-in-bits='64' id='bd3e90dc'/>
    <qualified-type-def type-id='b277e7d3' const='yes' id='96ab8da3'/>
    <pointer-type-def type-id='96ab8da3' size-in-bits='64' id='b90fceab'/>
    <qualified-type-def type-id='1ce3ea9a' const='yes' id='10c7faea'/>
    <pointer-type-def type-id='10c7faea' size-in-bits='64' id='2acfbc40'/>
    <qualified-type-def type-id='1be39869' const='yes' id='f2cd5c79'/>
    <pointer-type-def type-id='f2cd5c79' size-in-bits='64' id='8c4856a9'/>
    <qualified-type-def type-id='74b26400' const='yes' id='d7aa0530'/>
    <pointer-type-def type-id='d7aa0530' size-in-bits='64' id='9aa607ee'/>
    <qualified-type-def type-id='588cbc03' const='yes' id='03725653'/>
    <pointer-type-def type-id='03725653' size-in-bits='64' id='e5fe207b'/>
    <qualified-type-def type-id='e3a0e28a' const='yes' id='daada91a'/>
    <pointer-type-def type-id='daada91a' size-in-bits='64' id='6f615690'/>
    <qualified-type-def type-id='4ec41674' const='yes' id='fa4247e4'/>
    <pointer-type-def type-id='fa4247e4' size-in-bits='64' id='c457094a'/>
    <qualified-type-def type-id='fba012b0' const='yes' id='973b2bc0'/>
    <pointer-type-def type-id='973b2bc0' size-in-bits='64' id='fc26215e'/>
    <qualified-type-def type-id='2c6ddeca' const='yes' id='7435a83a'/>
    <pointer-type-def type-id='7435a83a' size-in-bits='64' id='00779130'/>
    <qualified-type-def type-id='83ed6cba' const='yes' id='5a877eea'/>
    <pointer-type-def type-id='5a877eea' size-in-bits='64' id='434c8840'/>
    <qualified-type-def type-id='cd881d62' const='yes' id='a3d27db2'/>
    <pointer-type-def type-id='a3d27db2' size-in-bits='64' id='7c5bb648'/>
    <qualified-type-def type-id='64dadc53' const='yes' id='f3ada963'/>
    <pointer-type-def type-id='f3ada963' size-in-bits='64' id='e3617deb'/>
    <qualified-type-def type-id='bd633e71' const='yes' id='d961b201'/>
    <pointer-type-def type-id='d961b201' size-in-bits='64' id='5fcb79b1'/>
    <qualified-type-def type-id='0d1ed404' const='yes' id='dfc5db54'/>
    <pointer-type-def type-id='dfc5db54' size-in-bits='64' id='c278875a'/>
    <qualified-type-def type-id='b59d7dce' const='yes' id='d0fa5dde'/>
    <pointer-type-def type-id='d0fa5dde' size-in-bits='64' id='ee21e71c'/>
    <qualified-type-def type-id='5221b18a' const='yes' id='9fb24b7f'/>
    <pointer-type-def type-id='9fb24b7f' size-in-bits='64' id='baac96cf'/>
    <qualified-type-def type-id='f0981eec' const='yes' id='20f5f452'/>
    <pointer-type-def type-id='20f5f452' size-in-bits='64' id='5b2fd8e8'/>
    <pointer-type-def type-id='ce1aacf3' size-in-bits='64' id='24966f97'/>
    <pointer-type-def type-id='2a910ffb' size-in-bits='64' id='89cc2768'/>
    <pointer-type-def type-id='8a1fc010' size-in-bits='64' id='2de8007b'/>
    <pointer-type-def type-id='df909cb2' size-in-bits='64' id='adda5009'/>
    <pointer-type-def type-id='adda5009' size-in-bits='64' id='d1ac2719'/>
    <pointer-type-def type-id='77468922' size-in-bits='64' id='2e47fb05'/>
    <pointer-type-def type-id='e0246eee' size-in-bits='64' id='db04067b'/>
    <pointer-type-def type-id='db04067b' size-in-bits='64' id='1855f183'/>
    <pointer-type-def type-id='f0e49ef7' size-in-bits='64' id='cc4e0f56'/>
    <pointer-type-def type-id='d8b87e46' size-in-bits='64' id='ad337ddb'/>
    <pointer-type-def type-id='8ddb86d2' size-in-bits='64' id='cc7dfa2d'/>
    <pointer-type-def type-id='cc7dfa2d' size-in-bits='64' id='f1509905'/>
    <pointer-type-def type-id='4fda5753' size-in-bits='64' id='765834fc'/>
    <pointer-type-def type-id='fb6ae5ea' size-in-bits='64' id='811ab231'/>
    <pointer-type-def type-id='b277e7d3' size-in-bits='64' id='a3ba3d88'/>
    <pointer-type-def type-id='a3ba3d88' size-in-bits='64' id='602f0606'/>
    <pointer-type-def type-id='1bd82fb8' size-in-bits='64' id='e9f0765b'/>
    <pointer-type-def type-id='24fc9a72' size-in-bits='64' id='1f841d65'/>
    <pointer-type-def type-id='1f841d65' size-in-bits='64' id='ebfa235d'/>
    <pointer-type-def type-id='1be39869' size-in-bits='64' id='57dd69ca'/>
    <pointer-type-def type-id='57dd69ca' size-in-bits='64' id='318daba0'/>
    <pointer-type-def type-id='588cbc03' size-in-bits='64' id='1a115630'/>
    <pointer-type-def type-id='1a115630' size-in-bits='64' id='234a8aee'/>
    <pointer-type-def type-id='d0816d28' size-in-bits='64' id='5ebf7e93'/>
    <pointer-type-def type-id='4ec41674' size-in-bits='64' id='5f8e2c2b'/>
    <pointer-type-def type-id='f1a60672' size-in-bits='64' id='449330e3'/>
    <pointer-type-def type-id='449330e3' size-in-bits='64' id='bcb5cc6b'/>
    <pointer-type-def type-id='2c6ddeca' size-in-bits='64' id='40c0d647'/>
    <pointer-type-def type-id='cd881d62' size-in-bits='64' id='1bf5b617'/>
    <pointer-type-def type-id='1bf5b617' size-in-bits='64' id='40cde207'/>
    <pointer-type-def type-id='bd633e71' size-in-bits='64' id='35de694e'/>
    <pointer-type-def type-id='35de694e' size-in-bits='64' id='311fe86c'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <pointer-type-def type-id='06b72fe4' size-in-bits='64' id='e37f0342'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <pointer-type-def type-id='b1818909' size-in-bits='64' id='6cefc0cd'/>
    <pointer-type-def type-id='11b100f2' size-in-bits='64' id='da9097b4'/>
    <pointer-type-def type-id='8e7bd6b8' size-in-bits='64' id='b693da62'/>
    <pointer-type-def type-id='c4aa478d' size-in-bits='64' id='2c2bf1e1'/>
    <pointer-type-def type-id='0809e7c4' size-in-bits='64' id='df2802d6'/>
    <pointer-type-def type-id='259806b0' size-in-bits='64' id='cf8539e2'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <qualified-type-def type-id='eaa32e2f' const='yes' id='83be723c'/>
    <pointer-type-def type-id='83be723c' size-in-bits='64' id='7acd98a2'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='_IO_FILE' is-struct='yes' visibility='default' is-declaration-only='yes' id='ec1ed955'/>
    <class-decl name='plait_call' is-struct='yes' visibility='default' is-declaration-only='yes' id='2f2e400a'/>
    <class-decl name='plait_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='12525af1'/>
    <class-decl name='plait_endpoint' is-struct='yes' visibility='default' is-declaration-only='yes' id='fb74516b'/>
    <class-decl name='plait_key' is-struct='yes' visibility='default' is-declaration-only='yes' id='50221f9d'/>
    <class-decl name='plait_listener' is-struct='yes' visibility='default' is-declaration-only='yes' id='507e2f9a'/>
    <class-decl name='plait_message' is-struct='yes' visibility='default' is-declaration-only='yes' id='265e4ae5'/>
    <class-decl name='plait_pool' is-struct='yes' visibility='default' is-declaration-only='yes' id='dc0a248c'/>
    <class-decl name='plait_region' is-struct='yes' visibility='default' is-declaration-only='yes' id='888476a2'/>
    <class-decl name='plait_schedule' is-struct='yes' visibility='default' is-declaration-only='yes' id='8fb191d3'/>
    <class-decl name='plait_team' is-struct='yes' visibility='default' is-declaration-only='yes' id='e56b5eaf'/>
    <class-decl name='plait_worker' is-struct='yes' visibility='default' is-declaration-only='yes' id='9cc1b268'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='plait_put' mangled-name='plait_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_put@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='1f0274f8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_put_signal' mangled-name='plait_put_signal' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_put_signal@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='1f0274f8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_get' mangled-name='plait_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_get@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='1f0274f8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_put_list' mangled-name='plait_put_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_put_list@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='1f0274f8'/>
      <parameter type-id='9aa607ee'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_get_list' mangled-name='plait_get_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_get_list@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='1f0274f8'/>
      <parameter type-id='9aa607ee'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_atomic' mangled-name='plait_atomic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_atomic@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='1f0274f8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='227e4889'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_flush_accesses' mangled-name='plait_endpoint_flush_accesses' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_flush_accesses@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_flush_accesses' mangled-name='plait_worker_flush_accesses' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_flush_accesses@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_fence' mangled-name='plait_endpoint_fence' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_fence@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_fence' mangled-name='plait_worker_fence' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_fence@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_am_set_handler' mangled-name='plait_am_set_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_set_handler@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='f0981eec'/>
      <parameter type-id='7503a60a'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_am_send' mangled-name='plait_am_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_send@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='f0981eec'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_am_send_flagged' mangled-name='plait_am_send_flagged' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_send_flagged@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='f0981eec'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_am_keep' mangled-name='plait_am_keep' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_keep@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='134cc369'/>
      <parameter type-id='a4d76279'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_am_give_up' mangled-name='plait_am_give_up' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_give_up@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='134cc369'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_am_release' mangled-name='plait_am_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_release@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='134cc369'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_am_receive' mangled-name='plait_am_receive' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_receive@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='134cc369'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_am_reply_endpoint' mangled-name='plait_am_reply_endpoint' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_am_reply_endpoint@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='134cc369'/>
      <parameter type-id='1855f183'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_collective_start' mangled-name='plait_collective_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_collective_start@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='1082983b'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_barrier' mangled-name='plait_barrier' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_barrier@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_broadcast' mangled-name='plait_broadcast' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_broadcast@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='f0981eec'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_allreduce' mangled-name='plait_allreduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_allreduce@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='bccd0153'/>
      <parameter type-id='e7a7b9cb'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_context_open' mangled-name='plait_context_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_context_open@@PLAIT_1.0'>
      <parameter type-id='e2544abb'/>
      <parameter type-id='d1ac2719'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_context_close' mangled-name='plait_context_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_context_close@@PLAIT_1.0'>
      <parameter type-id='adda5009'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_context_query_device' mangled-name='plait_context_query_device' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_context_query_device@@PLAIT_1.0'>
      <parameter type-id='12d79098'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='2e47fb05'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_context_print' mangled-name='plait_context_print' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_context_print@@PLAIT_1.0'>
      <parameter type-id='12d79098'/>
      <parameter type-id='a34e5b74'/>
      <parameter type-id='822cd80b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_open' mangled-name='plait_endpoint_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_open@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9063a777'/>
      <parameter type-id='1855f183'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_open_id' mangled-name='plait_endpoint_open_id' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_open_id@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='d8b87e46'/>
      <parameter type-id='9063a777'/>
      <parameter type-id='1855f183'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_flush' mangled-name='plait_endpoint_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_flush@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_close' mangled-name='plait_endpoint_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_close@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_abort' mangled-name='plait_endpoint_abort' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_abort@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_endpoint_query' mangled-name='plait_endpoint_query' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_query@@PLAIT_1.0'>
      <parameter type-id='ea3f29dc'/>
      <parameter type-id='cc4e0f56'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_explain' mangled-name='plait_endpoint_explain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_explain@@PLAIT_1.0'>
      <parameter type-id='ea3f29dc'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_set_lane_callback' mangled-name='plait_worker_set_lane_callback' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_set_lane_callback@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='858beee5'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_query_lane' mangled-name='plait_endpoint_query_lane' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_query_lane@@PLAIT_1.0'>
      <parameter type-id='ea3f29dc'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='811ab231'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_listener_open' mangled-name='plait_listener_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_listener_open@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='2acfbc40'/>
      <parameter type-id='602f0606'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_listener_close' mangled-name='plait_listener_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_listener_close@@PLAIT_1.0'>
      <parameter type-id='a3ba3d88'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_listener_query' mangled-name='plait_listener_query' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_listener_query@@PLAIT_1.0'>
      <parameter type-id='b90fceab'/>
      <parameter type-id='e9f0765b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_call_query' mangled-name='plait_call_query' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_call_query@@PLAIT_1.0'>
      <parameter type-id='fbc25a53'/>
      <parameter type-id='2de8007b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_call_accept' mangled-name='plait_call_accept' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_call_accept@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='89cc2768'/>
      <parameter type-id='9063a777'/>
      <parameter type-id='1855f183'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_call_reject' mangled-name='plait_call_reject' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_call_reject@@PLAIT_1.0'>
      <parameter type-id='89cc2768'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_endpoint_connect' mangled-name='plait_endpoint_connect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_connect@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9063a777'/>
      <parameter type-id='1855f183'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_sockets' mangled-name='plait_endpoint_sockets' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_sockets@@PLAIT_1.0'>
      <parameter type-id='ea3f29dc'/>
      <parameter type-id='e37f0342'/>
      <parameter type-id='e37f0342'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_socket_to_text' mangled-name='plait_socket_to_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_socket_to_text@@PLAIT_1.0'>
      <parameter type-id='baac96cf'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_pool_open' mangled-name='plait_pool_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_open@@PLAIT_1.0'>
      <parameter type-id='adda5009'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='c278875a'/>
      <parameter type-id='318daba0'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_pool_close' mangled-name='plait_pool_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_close@@PLAIT_1.0'>
      <parameter type-id='57dd69ca'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_pool_address' mangled-name='plait_pool_address' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_address@@PLAIT_1.0'>
      <parameter type-id='8c4856a9'/>
      <parameter type-id='78c01427'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='plait_pool_worker_at' mangled-name='plait_pool_worker_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_worker_at@@PLAIT_1.0'>
      <parameter type-id='8c4856a9'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='35de694e'/>
    </function-decl>
    <function-decl name='plait_pool_worker' mangled-name='plait_pool_worker' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_worker@@PLAIT_1.0'>
      <parameter type-id='57dd69ca'/>
      <return type-id='35de694e'/>
    </function-decl>
    <function-decl name='plait_pool_bind' mangled-name='plait_pool_bind' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_bind@@PLAIT_1.0'>
      <parameter type-id='57dd69ca'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_pool_set_am_handler' mangled-name='plait_pool_set_am_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_set_am_handler@@PLAIT_1.0'>
      <parameter type-id='57dd69ca'/>
      <parameter type-id='f0981eec'/>
      <parameter type-id='7503a60a'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_pool_flush' mangled-name='plait_pool_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_flush@@PLAIT_1.0'>
      <parameter type-id='57dd69ca'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_pool_endpoint_open' mangled-name='plait_pool_endpoint_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_pool_endpoint_open@@PLAIT_1.0'>
      <parameter type-id='57dd69ca'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9063a777'/>
      <parameter type-id='1855f183'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_endpoint_part' mangled-name='plait_endpoint_part' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_endpoint_part@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='1855f183'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_region_register' mangled-name='plait_region_register' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_region_register@@PLAIT_1.0'>
      <parameter type-id='adda5009'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='6f615690'/>
      <parameter type-id='234a8aee'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_region_allocate' mangled-name='plait_region_allocate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_region_allocate@@PLAIT_1.0'>
      <parameter type-id='adda5009'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='6f615690'/>
      <parameter type-id='234a8aee'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_region_close' mangled-name='plait_region_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_region_close@@PLAIT_1.0'>
      <parameter type-id='1a115630'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_region_query' mangled-name='plait_region_query' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_region_query@@PLAIT_1.0'>
      <parameter type-id='e5fe207b'/>
      <parameter type-id='5ebf7e93'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_region_key' mangled-name='plait_region_key' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_region_key@@PLAIT_1.0'>
      <parameter type-id='e5fe207b'/>
      <parameter type-id='78c01427'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='plait_key_size' mangled-name='plait_key_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_key_size@@PLAIT_1.0'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_key_open' mangled-name='plait_key_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_key_open@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='f1509905'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_key_close' mangled-name='plait_key_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_key_close@@PLAIT_1.0'>
      <parameter type-id='cc7dfa2d'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_key_query' mangled-name='plait_key_query' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_key_query@@PLAIT_1.0'>
      <parameter type-id='1f0274f8'/>
      <parameter type-id='765834fc'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_request_init' mangled-name='plait_request_init' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_request_init@@PLAIT_1.0'>
      <parameter type-id='5f8e2c2b'/>
      <parameter type-id='e7b5a174'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_request_status' mangled-name='plait_request_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_request_status@@PLAIT_1.0'>
      <parameter type-id='c457094a'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_request_error' mangled-name='plait_request_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_request_error@@PLAIT_1.0'>
      <parameter type-id='c457094a'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='plait_wait' mangled-name='plait_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_wait@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='5f8e2c2b'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_cancel' mangled-name='plait_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_cancel@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_collective_prepare' mangled-name='plait_collective_prepare' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_collective_prepare@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='1082983b'/>
      <parameter type-id='bcb5cc6b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_schedule_open' mangled-name='plait_schedule_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_schedule_open@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='fc26215e'/>
      <parameter type-id='bcb5cc6b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_schedule_start' mangled-name='plait_schedule_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_schedule_start@@PLAIT_1.0'>
      <parameter type-id='449330e3'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_schedule_close' mangled-name='plait_schedule_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_schedule_close@@PLAIT_1.0'>
      <parameter type-id='449330e3'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_status_text' mangled-name='plait_status_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_status_text@@PLAIT_1.0'>
      <parameter type-id='11aabdbd'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='plait_last_error' mangled-name='plait_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_last_error@@PLAIT_1.0'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='plait_stream_send' mangled-name='plait_stream_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_stream_send@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_stream_end' mangled-name='plait_stream_end' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_stream_end@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_stream_receive' mangled-name='plait_stream_receive' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_stream_receive@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_stream_receive_all' mangled-name='plait_stream_receive_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_stream_receive_all@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_request_stream_size' mangled-name='plait_request_stream_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_request_stream_size@@PLAIT_1.0'>
      <parameter type-id='c457094a'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='plait_stream_borrow' mangled-name='plait_stream_borrow' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_stream_borrow@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='78c01427'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_stream_consume' mangled-name='plait_stream_consume' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_stream_consume@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_stream_ready' mangled-name='plait_stream_ready' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_stream_ready@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='1855f183'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='plait_tag_send' mangled-name='plait_tag_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_tag_send@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_tag_send_sync' mangled-name='plait_tag_send_sync' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_tag_send_sync@@PLAIT_1.0'>
      <parameter type-id='db04067b'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_tag_receive' mangled-name='plait_tag_receive' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_tag_receive@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='db04067b'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_request_tag_info' mangled-name='plait_request_tag_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_request_tag_info@@PLAIT_1.0'>
      <parameter type-id='c457094a'/>
      <return type-id='00779130'/>
    </function-decl>
    <function-decl name='plait_tag_probe' mangled-name='plait_tag_probe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_tag_probe@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='db04067b'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='40c0d647'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_tag_claim' mangled-name='plait_tag_claim' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_tag_claim@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='db04067b'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='40c0d647'/>
      <parameter type-id='ebfa235d'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_message_receive' mangled-name='plait_message_receive' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_message_receive@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='1f841d65'/>
      <parameter type-id='e4e5fde1'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_team_open' mangled-name='plait_team_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_open@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='7acd98a2'/>
      <parameter type-id='f0981eec'/>
      <parameter type-id='e3617deb'/>
      <parameter type-id='40cde207'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_team_open_exchange' mangled-name='plait_team_open_exchange' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_open_exchange@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='f0981eec'/>
      <parameter type-id='962f3882'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='e3617deb'/>
      <parameter type-id='40cde207'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_team_open_pmix' mangled-name='plait_team_open_pmix' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_open_pmix@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='e3617deb'/>
      <parameter type-id='40cde207'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_team_split' mangled-name='plait_team_split' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_split@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='40cde207'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_team_shrink' mangled-name='plait_team_shrink' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_shrink@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <parameter type-id='40cde207'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_team_close' mangled-name='plait_team_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_close@@PLAIT_1.0'>
      <parameter type-id='1bf5b617'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_team_rank' mangled-name='plait_team_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_rank@@PLAIT_1.0'>
      <parameter type-id='7c5bb648'/>
      <return type-id='f0981eec'/>
    </function-decl>
    <function-decl name='plait_team_size' mangled-name='plait_team_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_size@@PLAIT_1.0'>
      <parameter type-id='7c5bb648'/>
      <return type-id='f0981eec'/>
    </function-decl>
    <function-decl name='plait_team_member' mangled-name='plait_team_member' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_team_member@@PLAIT_1.0'>
      <parameter type-id='7c5bb648'/>
      <parameter type-id='f0981eec'/>
      <return type-id='d8b87e46'/>
    </function-decl>
    <function-decl name='plait_version' mangled-name='plait_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_version@@PLAIT_1.0'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='plait_worker_open' mangled-name='plait_worker_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_open@@PLAIT_1.0'>
      <parameter type-id='adda5009'/>
      <parameter type-id='c278875a'/>
      <parameter type-id='311fe86c'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_close' mangled-name='plait_worker_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_close@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_abort' mangled-name='plait_worker_abort' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_abort@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_id' mangled-name='plait_worker_id' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_id@@PLAIT_1.0'>
      <parameter type-id='5fcb79b1'/>
      <return type-id='d8b87e46'/>
    </function-decl>
    <function-decl name='plait_worker_flags' mangled-name='plait_worker_flags' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_flags@@PLAIT_1.0'>
      <parameter type-id='5fcb79b1'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='plait_progress' mangled-name='plait_progress' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_progress@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <return type-id='f0981eec'/>
    </function-decl>
    <function-decl name='plait_worker_flush' mangled-name='plait_worker_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_flush@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <parameter type-id='5f8e2c2b'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_fd' mangled-name='plait_worker_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_fd@@PLAIT_1.0'>
      <parameter type-id='5fcb79b1'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='plait_worker_arm' mangled-name='plait_worker_arm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_arm@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_wake' mangled-name='plait_worker_wake' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_wake@@PLAIT_1.0'>
      <parameter type-id='35de694e'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='plait_worker_counter' mangled-name='plait_worker_counter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_counter@@PLAIT_1.0'>
      <parameter type-id='5fcb79b1'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_worker_address' mangled-name='plait_worker_address' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_worker_address@@PLAIT_1.0'>
      <parameter type-id='5fcb79b1'/>
      <parameter type-id='78c01427'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='plait_address_size' mangled-name='plait_address_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_address_size@@PLAIT_1.0'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_address_id' mangled-name='plait_address_id' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_address_id@@PLAIT_1.0'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='ad337ddb'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_address_to_text' mangled-name='plait_address_to_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_address_to_text@@PLAIT_1.0'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-decl name='plait_address_from_text' mangled-name='plait_address_from_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='plait_address_from_text@@PLAIT_1.0'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='11aabdbd'/>
    </function-decl>
    <function-type size-in-bits='64' id='ce1aacf3'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b1818909'>
      <parameter type-id='db04067b'/>
      <parameter type-id='11aabdbd'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='11b100f2'>
      <parameter type-id='a3ba3d88'/>
      <parameter type-id='89cc2768'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='8e7bd6b8'>
      <parameter type-id='5f8e2c2b'/>
      <parameter type-id='11aabdbd'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c4aa478d'>
      <parameter type-id='35de694e'/>
      <parameter type-id='134cc369'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='0809e7c4'>
      <parameter type-id='35de694e'/>
      <parameter type-id='bd3e90dc'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='259806b0'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
